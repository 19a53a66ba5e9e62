"""Uneven pytest tests on 8 agents, beside the ideal time and the same suite before its durations are known."""

import random
import sys
import tempfile
import time
from pathlib import Path

from tests.support.configs import CPU_ONLY, suite
from tests.support.programs import Cluster, write_files

AGENTS = 8
TARGET = 1.15
# They sleep, as a test does that waits for its GPU, so that eight fit on a small machine.
TESTS = "import time, pytest\n@pytest.mark.parametrize('seconds', {})\ndef test_waits(seconds): time.sleep(seconds)"


def main():
    noise = random.Random(1)
    seconds = [round(min(noise.lognormvariate(-0.5, 1.5), 25), 3) for _ in range(200)]
    ideal = max(sum(seconds) / AGENTS, *seconds)
    print(f"200 tests of {min(seconds)} to {max(seconds)} s, {sum(seconds):.0f} s in all; the ideal is {ideal:.1f} s")
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        for number in range(AGENTS):
            cluster.start_agent(str(number), "--device", "cpu", config="cpu_slots = 1")
        files = {"fleet.toml": CPU_ONLY + suite("uneven", split="tests"), "test_uneven.py": TESTS.format(seconds)}
        project = write_files(Path(folder) / "project", files)
        for durations in ("unknown", "known"):
            start = time.perf_counter()
            outcome = cluster.fleetctl.finish(cluster.fleetctl.start("submit", project), patience=600)
            ratio = (time.perf_counter() - start) / ideal
            assert outcome.code == 0, outcome
            print(f"durations {durations}: {ratio * ideal:.1f} s, {ratio:.3f} of the ideal")
    return 0 if ratio <= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
