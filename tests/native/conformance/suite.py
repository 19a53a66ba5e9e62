"""What every back end must do. A test class inherits from it, and supplies the fixture `target`."""

import dataclasses
import shutil
from pathlib import Path

import pytest

from tests.support.configs import kernel


@dataclasses.dataclass
class Target:
    api: str
    arch: str
    environment: dict = dataclasses.field(default_factory=dict)
    # A double's clock counts a microsecond for each block.
    is_double: bool = False


def axpy(name="axpy", **keys):
    usual = {
        "entry": "axpy",
        "reference": "refs.py:axpy",
        "inputs": {"x": ["n"], "y": ["n"]},
        "outputs": {"out": ["n"]},
        "dims": {"n": [0, 1, 64, 1000]},
        "args": ["x", "y", "out", "n", "alpha"],
        "grid": "cdiv(n, THREADS)",
        "block": "THREADS",
        "hyperparameters": {"buildtime": {"THREADS": 64}, "runtime": {"alpha": -1.5}},
    }
    return {"name": name} | usual | keys


def small(name, **keys):
    usual = {"reference": f"refs.py:{name}", "inputs": {"x": [2]}, "outputs": {"out": [2]}, "args": ["out"]}
    return {"name": name, "grid": 1, "block": 1} | usual | keys


def copy_project(project, target, *entries):
    ending = "cu" if target.api in ("cuda", "hip") else "cl"
    source = dict.fromkeys(["nvidia", "amd"], "kernels.cu") if ending == "cu" else "kernels.cl"
    config = f'[matrix]\narchs = ["{target.arch}"]\n' + "".join(kernel(source=source, **each) for each in entries)
    folder = project({"fleet.toml": config})
    for name in (f"kernels.{ending}", "refs.py"):
        shutil.copy(Path(__file__).with_name(name), folder)
    return folder


class Conformance:
    @pytest.fixture
    def run(self, fleetctl, project, target):
        def run(*entries, flags=()):
            return fleetctl("run", copy_project(project, target, *entries), "--json", *flags, env=target.environment)

        return run

    def test_arguments_sizes_and_memory_reach_the_kernel(self, run, target):
        rows = {"inputs": {"x": ["rows", 32]}, "dims": {"rows": [1, 3]}, "grid": "rows", "block": 32}
        outcome = run(
            axpy(),
            small(
                "mixed",
                args=["-7: int8", f"{2**53 + 1}: int64", "3 * 100: int16", 12.0, "out"],
                outputs={"out": {"shape": [4], "dtype": "int64"}},
            ),
            small(
                "coordinates", outputs={"out": {"shape": [8, 9, 8], "dtype": "int32"}}, grid=[2, 3, 4], block=[4, 3, 2]
            ),
            small("reverse", args=["x", "out"], outputs={"out": ["rows", 32]}, shared_memory="32 * itemsize", **rows),
            small(
                "accumulate",
                args=["x", "total"],
                outputs={"x": "in_place", "total": {"shape": ["rows", 32], "fill": "zeros"}},
                benchmark={"cases": {"rows": 2}, "reference": False},
                **rows,
            ),
        )
        assert (outcome.code, len(outcome.statuses)) == (0, 5), outcome
        built = outcome.cell("axpy")["kernel"]
        assert (built["api"], built["buildtime"], built["runtime"]) == (
            target.api,
            {"THREADS": "64"},
            {"alpha": "-1.5"},
        )
        assert outcome.cell("axpy")["cases"] == 4

    def test_an_element_that_is_not_written_is_wrong(self, run):
        cell = run(axpy(args=["x", "y", "out", "min(n, 999)", "alpha"])).cell("axpy")
        assert (cell["status"], cell["failed_cases"], cell["failure"]["mismatch"]["index"]) == ("failed", 1, [999])

    def test_faults_and_hangs_cost_only_their_own_cells(self, run):
        outcome = run(
            small("stray", reference="refs.py:same"),
            small("endless", reference="refs.py:same"),
            axpy("huge_block", block=1 << 20),
            axpy(),
            flags=["--set", "ci.test_timeout=5", "--set", "ci.parallel_jobs=1"],
        )
        assert outcome.statuses == {"stray": "failed", "endless": "timed_out", "huge_block": "failed", "axpy": "passed"}

    def test_it_is_timed_by_the_devices_clock(self, run, target):
        outcome = run(axpy(benchmark={"cases": {"n": [64 * 100, 64 * 300]}, "reference": False}))
        assert outcome.code == 0, outcome
        medians = [each["head"]["median"] for each in outcome.cell("axpy")["benchmarks"]]
        assert (len(medians), min(medians) > 0) == (2, True)
        if target.is_double:
            assert medians == pytest.approx([100, 300])
