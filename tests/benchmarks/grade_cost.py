"""Grades a project's Triton suite beside a warm run, and checks findings by making the kernels wrong in their source."""

import argparse
import ast
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.support.programs import Fleetctl, clean_environment

TARGET = 5
FACTORS = {"zeros": 0.0, "scale_10_percent": 1.1, "scale_1_percent": 1.01}


def scale_stores(path, kernel, factor):
    tree = ast.parse(path.read_text())
    (function,) = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name == kernel]
    for call in ast.walk(function):
        if isinstance(call, ast.Call) and ast.unparse(call.func) == "tl.store":
            call.args[1] = ast.BinOp(call.args[1], ast.Mult(), ast.Constant(factor))
    path.write_text(ast.unparse(tree))


def choose_findings(grade, count):
    """The gravest spoil that tests miss, in each file's kernel with the most such tests."""
    best = {}
    for spoil in FACTORS:
        found = [(each["missed"], kernel["name"]) for kernel in grade["kernels"] for each in kernel["spoils"]
                 if each["spoil"] == spoil and each["missed"] and ".py:" in kernel["name"]]  # fmt: skip
        for _, name in sorted(found, reverse=True):
            best.setdefault(name.partition(":")[0], (name, spoil))
    return list(best.values())[:count]


def confirm(run, project, grade, kernel, spoil):
    """Whether the tests that missed the spoil pass with such a kernel, and those that noticed it fail."""
    trials = {test["name"]: each for test in grade["tests"] for each in test["kernels"] if each["name"] == kernel}
    missed, noticed = ([name for name in trials if spoil in trials[name][what]] for what in ("misses", "notices"))
    file, _, function = kernel.partition(":")
    original = (project / file).read_text()
    scale_stores(project / file, function, FACTORS[spoil])
    outcome, _ = run("run", *{f"--test={name.partition('::')[0]}" for name in missed + noticed})
    (project / file).write_text(original)
    statuses = {test["name"]: test["status"] for cell in outcome["cells"] for test in cell["tests"]}
    passed = sum(statuses.get(name) == "passed" for name in missed)
    failed = sum(statuses.get(name) == "failed" for name in noticed)
    print(f"{kernel}, {spoil}: {passed} of {len(missed)} that missed it pass, {failed} of {len(noticed)} others fail")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path, help="with a fleet.toml")
    parser.add_argument("--confirm", type=int, default=5, help="how many findings to check")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        project = shutil.copytree(arguments.project, Path(name) / "project")
        fleetctl = Fleetctl(clean_environment(Path(name) / "home"))

        def run(command, *flags):
            start = time.perf_counter()
            outcome = fleetctl.finish(fleetctl.start(command, project, "--json", *flags), patience=None)
            return outcome.json, time.perf_counter() - start

        for label in ("cold", "warm"):
            report, plain = run("run")
            print(f"{label} run: {plain:.1f} s, {report['status']}", *(cell["reason"] for cell in report["cells"]))
        grade, seconds = run("grade")
        graded = sum(test["state"] == "graded" for test in grade["tests"])
        print(f"grade: {seconds:.1f} s, {seconds / plain:.2f} warm runs, {graded} of {len(grade['tests'])} tests graded")
        print(fleetctl("status", grade["run"], "--local").out)
        for kernel, spoil in choose_findings(grade, arguments.confirm):
            confirm(run, project, grade, kernel, spoil)
    return 0 if seconds <= TARGET * plain else 1


if __name__ == "__main__":
    sys.exit(main())
