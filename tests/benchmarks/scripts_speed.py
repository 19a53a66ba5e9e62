"""Calls per second of the example's gpuemu scripts: one process per call, and through an agent with one slot."""

import base64
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.support.programs import REPOSITORY, Cluster

ROUNDS = 3
SHAPE = [2, 8, 64]
FLEET_CASES = 500
BASELINE_CASES = 15


def process_per_call(project):
    logits = np.random.default_rng(0).uniform(-10, 10, SHAPE).astype(np.float32)
    tensor = {"shape": SHAPE, "strides": [512, 64, 1], "dtype": "float32", "data": base64.b64encode(logits).decode()}
    request = json.dumps({"inputs": {"logits": tensor}, "kwargs": {}}).encode()
    start = time.perf_counter()
    for script in ["softmax_op.py", "softmax_ref.py"] * BASELINE_CASES:
        command = [sys.executable, project / "scripts" / script]
        done = subprocess.run(command, input=request, capture_output=True, check=True)
        assert json.loads(done.stdout)["shape"] == SHAPE
    return 2 * BASELINE_CASES / (time.perf_counter() - start)


def through_the_fleet(cluster, project):
    """The whole of `fleetctl submit` is timed, judging included. Its one cell makes one call at a time."""
    settings = ["--set", f"ops.softmax.inputs.logits={SHAPE}", "--set", f"validation.cases={FLEET_CASES}"]
    start = time.perf_counter()
    outcome = cluster.fleetctl("submit", project, "--dtype", "float32", "--json", *settings)
    seconds = time.perf_counter() - start
    assert outcome.code == 0, outcome
    return 2 * outcome.cell("softmax")["cases"] / seconds


def main():
    with tempfile.TemporaryDirectory() as name, Cluster(Path(name)) as cluster:
        project = Path(shutil.copytree(REPOSITORY / "examples/gpuemu", cluster.folder / "project"))
        cluster.start_agent("agent", "--device", "cpu", config="cpu_slots = 1")
        rounds = [(process_per_call(project), through_the_fleet(cluster, project)) for _ in range(ROUNDS)]
    baseline, fleet = (statistics.median(rates) for rates in zip(*rounds))
    print(f"a process per call  {baseline:6.1f} calls/s")
    print(f"gpufleet            {fleet:6.1f} calls/s, {fleet / baseline:.1f} times as many")
    return 0 if fleet >= 10 * baseline else 1


if __name__ == "__main__":
    sys.exit(main())
