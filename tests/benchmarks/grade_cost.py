"""Grades a Triton suite beside a warm run, and checks findings by making the kernels wrong in their source."""

import argparse
import ast
import collections
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.programs import Fleetctl, clean_environment

TARGET = 5
TESTS_TO_CONFIRM = 6
FACTORS = {"zeros": 0.0, "scale_10_percent": 1.1, "scale_1_percent": 1.01}


def scale_stores(path, kernel, factor):
    tree = ast.parse(path.read_text())
    (function,) = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name == kernel]
    for call in ast.walk(function):
        if isinstance(call, ast.Call) and ast.unparse(call.func) == "tl.store":
            call.args[1] = ast.BinOp(call.args[1], ast.Mult(), ast.Constant(factor))
    path.write_text(ast.unparse(tree))


def choose_findings(grade, count):
    """The gravest spoils that tests miss, each in another kernel."""
    best = {}
    for spoil in FACTORS:
        missed = {kernel["name"]: each["missed"] for kernel in grade["kernels"] for each in kernel["spoils"]
                  if each["spoil"] == spoil and each["missed"] and ".py:" in kernel["name"]}  # fmt: skip
        for name in sorted(missed, key=missed.get, reverse=True):
            best.setdefault(name, spoil)
    return list(best.items())[:count]


def confirm(run, project, grade, kernel, spoil):
    """Whether tests that missed the spoil pass with such a kernel, and those that noticed it fail."""
    trials = {test["name"]: each for test in grade["tests"] for each in test["kernels"] if each["name"] == kernel}
    missed, noticed = (
        [name for name in trials if spoil in trials[name][what]][:TESTS_TO_CONFIRM] for what in ("misses", "notices")
    )
    file, _, function = kernel.partition(":")
    scale_stores(project / file, function, FACTORS[spoil])
    report, _ = run("run", project, *(f"--test={name}" for name in missed + noticed))
    statuses = {test["name"]: test["status"] for cell in report["cells"] for test in cell["tests"]}
    passed = sum(statuses.get(name) == "passed" for name in missed)
    failed = sum(statuses.get(name) == "failed" for name in noticed)
    return f"{kernel}, {spoil}: {passed} of {len(missed)} that missed it pass, {failed} of {len(noticed)} others fail"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=lambda path: Path(path).resolve(), help="with a fleet.toml")
    parser.add_argument("--confirm", type=int, default=5, help="how many findings to check")
    parser.add_argument("--warm-home", type=Path, help="a FLEET_HOME that has the kernels compiled already")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        fleetctl = Fleetctl(clean_environment(arguments.warm_home or folder / "home"))

        def run(*words):
            start = time.perf_counter()
            outcome = fleetctl.finish(fleetctl.start(*words, "--json"), patience=None)
            return outcome.json, time.perf_counter() - start

        if not arguments.warm_home:
            run("run", arguments.project)
        report, plain = run("run", arguments.project)
        print(f"warm run: {plain:.1f} s, {report['status']}", *(cell["reason"] for cell in report["cells"]))
        grade, seconds = run("grade", arguments.project)
        states = collections.Counter(test["state"] for test in grade["tests"])
        print(f"grade: {seconds:.1f} s, {seconds / plain:.2f} warm runs", dict(states))
        print(fleetctl("status", grade["run"], "--local").out)
        with ThreadPoolExecutor() as pool:
            checks = [
                pool.submit(confirm, run, shutil.copytree(arguments.project, folder / str(number)), grade, *finding)
                for number, finding in enumerate(choose_findings(grade, arguments.confirm))
            ]
            for check in checks:
                print(check.result())
    return 0 if seconds <= TARGET * plain else 1


if __name__ == "__main__":
    sys.exit(main())
