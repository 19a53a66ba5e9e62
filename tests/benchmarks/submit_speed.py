"""Submits a repository of 50,000 files that has not changed, beside `git status`."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.configs import CPU_ONLY, DOUBLE, op
from tests.support.programs import Cluster, write_files

FILES, FILES_IN_A_FOLDER = 50_000, 50
ROUNDS = 7
TARGET = 5
# A younger file is read each time.
SETTLING_SECONDS = 60


def seconds_of(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def main():
    with tempfile.TemporaryDirectory() as name, Cluster(Path(name)) as cluster:
        sources = {f"src/part_{n // FILES_IN_A_FOLDER}/file_{n}.h": f"int value_{n};\n" * 60 for n in range(FILES)}
        files = sources | {"fleet.toml": CPU_ONLY + op("double"), "ops.py": DOUBLE}
        project = write_files(Path(name) / "project", files)

        def git(*words):
            identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost", "-c", "gc.auto=0"]
            subprocess.run(["git", *identity, *words], cwd=project, check=True, capture_output=True)

        def submit():
            cluster.submit(project)

        def edit_and_submit():
            (project / "ops.py").write_text(f"{DOUBLE}# {time.time()}\n")
            submit()

        for words in (["init"], ["add", "."], ["commit", "-m", "All"]):
            git(*words)
        print(f"first submission: {seconds_of(submit):.1f} s")
        time.sleep(SETTLING_SECONDS)
        submit()
        git("status")
        ways = {"git status": lambda: git("status"), "unchanged": submit}
        rounds = [{name: seconds_of(way) for name, way in ways.items()} for _ in range(ROUNDS)]
        times = {name: [each[name] for each in rounds] for name in ways}
        times["one file changed"] = [seconds_of(edit_and_submit) for _ in range(3)]
    ratios = {name: statistics.median(each) / statistics.median(times["git status"]) for name, each in times.items()}
    for name, each in times.items():
        print(f"{name:17} {statistics.median(each):.3f} s ({min(each):.3f} to {max(each):.3f}), {ratios[name]:.1f}x")
    return 0 if ratios["unchanged"] <= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
