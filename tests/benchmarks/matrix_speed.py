"""Wall time of 720 PyTorch cases on one GPU: plain pytest, a cold `fleetctl run`, and `submit` to a warm agent."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.programs import Cluster, Fleetctl, clean_environment

ROUNDS = int(os.environ.get("ROUNDS", "5"))
CASES = 720
# Longer than an agent keeps a runner, so that each measurement finds the GPU idle.
PAUSE = 4
# The cases that pytest runs.
PLAIN = ("--set=validation.values=normal", "--set=validation.layouts=contiguous")


def timed(action):
    time.sleep(PAUSE)
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def run_pytest(project):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "plain_pytest.py"]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True)
    assert f"{CASES} passed" in done.stdout, done.stdout[-3000:]


def run_fleet(fleetctl, command, project, flags=PLAIN):
    outcome = fleetctl(command, project, "--arch", "native", "--json", *flags)
    assert outcome.code == 0, outcome.err
    cases = sum(cell["cases"] for cell in outcome.json["cells"])
    assert cases == CASES if flags else cases > CASES


def measure(folder):
    project = Path(shutil.copytree(Path(__file__).with_name("matrix"), folder / "project"))
    times = {"pytest": [], "cold run": [], "warm submit": [], "with variations": []}
    with Cluster(folder) as cluster:
        cluster.start_agent("warm", "--device", "cuda:0")
        print("GPU:", cluster.get("/agents")["agents"][0]["devices"][0]["product"], "with", os.cpu_count(), "cores")
        # Unmeasured: these fill the page cache for all three, and warm the agent.
        run_pytest(project)
        run_fleet(cluster.fleetctl, "submit", project)
        for number in range(ROUNDS):
            # A new snapshot each time, as after an edit; and for the cold run, no database and no cache.
            (project / "edit.txt").write_text(str(number))
            cold = Fleetctl(clean_environment(folder / f"cold-{number}"))
            times["pytest"].append(timed(lambda: run_pytest(project)))
            times["cold run"].append(timed(lambda cold=cold: run_fleet(cold, "run", project)))
            times["warm submit"].append(timed(lambda: run_fleet(cluster.fleetctl, "submit", project)))
            times["with variations"].append(timed(lambda: run_fleet(cluster.fleetctl, "submit", project, ())))
    return times


def main():
    with tempfile.TemporaryDirectory() as folder:
        times = measure(Path(folder))
    speedups = {name: statistics.median(times["pytest"]) / statistics.median(each) for name, each in times.items()}
    for name, each in times.items():
        spread = f"{min(each):.2f} to {max(each):.2f}"
        print(f"{name:16} median {statistics.median(each):.2f} s ({spread}), {speedups[name]:.2f} times as fast")
    return 0 if speedups["warm submit"] >= 5 and speedups["cold run"] >= 1.5 else 1


if __name__ == "__main__":
    sys.exit(main())
