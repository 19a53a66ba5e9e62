"""20,000 short tests on one slot and on two, beside plain pytest and pytest-xdist: time, and peak memory."""

import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.configs import CPU_ONLY, suite
from tests.support.programs import Cluster, write_files

FILES, TESTS_IN_A_FILE = 200, 100
ROUNDS = 3
TARGET = 1.1
PYTEST = "python3 -m pytest -q -p no:cacheprovider"
TESTS = f"""
    import numpy, pytest
    @pytest.mark.parametrize("n", range({TESTS_IN_A_FILE}))
    def test_sum(n):
        values = numpy.random.default_rng(n).normal(size=(64, 64))
        numpy.testing.assert_allclose(values.sum(0), numpy.einsum("ij->j", values))
"""


def mebibytes_under(roots):
    """The proportional set sizes of these processes and their descendants."""
    total, waiting = 0, list(roots)
    for pid in waiting:
        with contextlib.suppress(OSError, IndexError):
            for task in Path(f"/proc/{pid}/task").iterdir():
                waiting += (task / "children").read_text().split()
            total += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
    return total / 1024


def measure(process, helpers=()):
    start, peak = time.perf_counter(), 0
    while process.returncode is None:
        peak = max(peak, mebibytes_under([process.pid, *helpers]))
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=0.5)
    assert process.returncode == 0
    return time.perf_counter() - start, peak


def main():
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        agent = cluster.start_agent("a", "--device", "cpu", config="cpu_slots = 2\naccept_untrusted = true")
        files = {f"test_{number}.py": TESTS for number in range(FILES)}
        project = write_files(Path(folder) / "project", files | {"fleet.toml": CPU_ONLY + suite("unit", PYTEST)})
        environment = {"PATH": "/usr/bin:/bin", "PYTHONDONTWRITEBYTECODE": "1"}
        daemons = [agent.process.pid, cluster.coordinator.process.pid]

        def plain(*flags):
            command = [*PYTEST.split(), *flags]
            return measure(subprocess.Popen(command, cwd=project, env=environment, stdout=subprocess.DEVNULL))

        def fleet(slots, *flags):
            process = cluster.fleetctl.start("submit", project, "--set", f"ci.parallel_jobs={slots}", *flags)
            return measure(process, daemons)

        ways = {
            "pytest": plain,
            "gpufleet, 1 slot": lambda: fleet(1),
            "untrusted, 1 slot": lambda: fleet(1, "--untrusted"),  # It records no dependencies.
            "pytest -n 2": lambda: plain("-n", "2"),
            "gpufleet, 2 slots": lambda: fleet(2),
        }
        rounds = [{name: way() for name, way in ways.items()} for _ in range(ROUNDS)]
    medians = {name: statistics.median(each[name][0] for each in rounds) for name in ways}
    for name, seconds in medians.items():
        times = ", ".join(f"{each[name][0]:.1f}" for each in rounds)
        peak = max(each[name][1] for each in rounds)
        print(f"{name:18} {seconds:5.1f} s ({times})  {seconds / medians['pytest']:.2f} of pytest  {peak:4.0f} MiB")
    baseline = min(medians["pytest"], medians["untrusted, 1 slot"])
    return 0 if medians["gpufleet, 1 slot"] <= TARGET * baseline else 1


if __name__ == "__main__":
    sys.exit(main())
