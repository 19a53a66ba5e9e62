"""How many of Liger-Kernel's tests `--reuse` runs on each of its last commits.

The real suite is collected and its dependencies are recorded, but no test's body runs, so this needs no GPU.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.configs import CPU_ONLY, suite
from tests.support.programs import Cluster, write_files

COMMAND = "python3 -m pytest -p hollow -o addopts= --ignore=test/convergence --ignore=test/cutedsl test"
HOLLOW = """
    import pytest
    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(item):
        for when in ("setup", "call", "teardown"):
            report = pytest.TestReport(item.nodeid, item.location, {}, "passed", None, when)
            item.ihook.pytest_runtest_logreport(report=report)
        return True
"""
TARGET = 0.2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="a clone that may be moved from commit to commit")
    parser.add_argument("--python", required=True, help="one with pytest, and what the tests import")
    parser.add_argument("--last", default="HEAD")
    parser.add_argument("--commits", type=int, default=50)
    parser.add_argument("--ignore", nargs="*", default=[], help="test files that cannot be imported on this machine")
    options = parser.parse_args()

    def git(*words):
        return subprocess.run(["git", *words], cwd=options.checkout, check=True, capture_output=True, text=True).stdout

    commits = git("rev-list", "--first-parent", "--reverse", f"-{options.commits + 1}", options.last).split()
    command = " ".join([COMMAND, *(f"--ignore={path}" for path in options.ignore)])
    config = CPU_ONLY + suite("unit", command, variables={"PYTHONPATH": "src:."})
    write_files(options.checkout, {"fleet.toml": config, "hollow.py": HOLLOW})
    ran, total = [], []
    with tempfile.TemporaryDirectory() as name, Cluster(Path(name)) as cluster:
        cluster.start_agent("a", "--device", "cpu", config="cpu_slots = 1", env={"FLEET_PYTHON": options.python})
        for commit in commits:
            git("checkout", "--quiet", commit)
            cell = cluster.fleetctl("submit", options.checkout, "--json", "--reuse", "--branch=main").cell()
            ran.append(sum(not test["reused_from"] for test in cell["tests"]))
            total.append(len(cell["tests"]))
            print(f"{commit[:8]} {ran[-1]:5} of {total[-1]} {cell['status']}: {cell['reason'][:120]}", flush=True)
    share = sum(ran[1:]) / sum(total[1:])
    print(f"after the first commit, {sum(ran[1:])} of {sum(total[1:])} tests ran: {share:.1%}")
    return 0 if share <= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
