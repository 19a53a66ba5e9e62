"""GPU seconds of a Triton suite after a change to a helper of all its kernels, beside pytest with a cold cache."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.programs import Cluster

SUITE = Path(__file__).with_name("triton_suite")
TARGETS = {"helper changed": 1 / 3, "fresh agent": 1 / 5}


def run_pytest(folder):
    """It has the card from start to end. Only Triton's cache is cold."""
    caches = {"TRITON_CACHE_DIR": str(folder / "triton"), "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | caches
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    subprocess.run([*command, "--collect-only"], cwd=SUITE, env=environment, check=True, capture_output=True)
    start = time.perf_counter()
    done = subprocess.run(command, cwd=SUITE, env=environment, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    assert done.returncode == 0, done.stdout[-3000:]
    print(f"pytest: {seconds:.1f} GPU seconds; {done.stdout.splitlines()[-1]}", flush=True)
    return seconds


def main():
    with tempfile.TemporaryDirectory() as name, Cluster(Path(name)) as cluster, ThreadPoolExecutor() as pool:
        project = Path(shutil.copytree(SUITE, Path(name) / "project"))

        def submit(what):
            start = time.perf_counter()
            outcome = cluster.fleetctl("submit", project, "--arch=native", "--json")
            assert outcome.code == 0, outcome
            parts = outcome.json["gpu_seconds"]
            shown = ", ".join(f"{part} {seconds:.1f}" for part, seconds in parts.items())
            whole = f"{outcome.cell()['cases']} tests in {time.perf_counter() - start:.1f} s"
            print(f"{what}: {sum(parts.values()):.1f} GPU seconds ({shown}); {whole}", flush=True)
            return sum(parts.values())

        # Both of these mostly compile, each on its own core.
        baseline = pool.submit(run_pytest, Path(name))
        agent = cluster.start_agent("first", "--device", "cuda:0")
        submit("first run")
        baseline.result()
        kernels = project / "kernels.py"
        kernels.write_text(kernels.read_text().replace("other=other)", 'other=other, eviction_policy="evict_first")'))
        seconds = {"helper changed": submit("helper changed")}
        agent.stop()
        cluster.start_agent("fresh", "--device", "cuda:0")
        seconds["fresh agent"] = submit("fresh agent")
    shares = {what: each / baseline.result() for what, each in seconds.items()}
    for what, share in shares.items():
        print(f"{what}: {share:.0%} of pytest's (target {TARGETS[what]:.0%})")
    return 0 if all(shares[what] <= TARGETS[what] for what in shares) else 1


if __name__ == "__main__":
    sys.exit(main())
