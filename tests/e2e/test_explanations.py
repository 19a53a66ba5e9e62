"""A failure is shrunk, described, and can be run again by its id."""

import numpy as np
import pytest

from tests.support.configs import CPU_ONLY, op

OPS = """
    def tiled(x):
        out = 2 * x
        if x.shape[1] % 32: out[:, -1] = 0
        return out
    def other(x): return 2 * x
    def reference(x): return x + x
"""
KEYS = {"inputs": {"x": ["M", "N"]}, "dims": {"M": {"min": 3, "max": 40}, "N": {"min": 32, "max": 600}}}
FILES = {"fleet.toml": CPU_ONLY + op("other", **KEYS) + op("tiled", cases=40, **KEYS), "ops.py": OPS}


def test_a_failure_has_its_smallest_case_its_pattern_and_its_condition(fleetctl, project):
    folder = project(FILES)
    failure = fleetctl("run", folder, "--json").cell("tiled")["failure"]
    assert failure["smallest_case"].endswith(":M=3,N=33")
    assert failure["condition"] == "only when N is not a multiple of 32"
    mismatch = failure["mismatch"]
    assert mismatch["pattern"] == "only the last column; every wrong value is 0"
    assert (sum(mismatch["histogram"]), sum(mismatch["histogram"][1:])) == (
        mismatch["elements"],
        mismatch["wrong_elements"],
    )
    assert "only the last column" in fleetctl("status", fleetctl("status", "--json").json["runs"][0]["id"]).out


def test_repro_saves_the_same_tensors_here_and_on_the_fleet(fleetctl, cluster, project, tmp_path):
    folder = project(FILES)
    case = fleetctl("run", folder, "--json").cell("tiled")["failure"]["smallest_case"]
    cluster.start_agent("far")
    saved = []
    for name, client in {"here": fleetctl, "there": cluster.fleetctl}.items():
        outcome = client("repro", case, folder, "--json", "--save", tmp_path / name)
        assert (outcome.code, outcome.statuses, outcome.cell("tiled")["cases"]) == (1, {"tiled": "failed"}, 1), outcome
        saved.append({path.name: np.load(path) for path in (tmp_path / name).glob("*/*.npy")})
    assert outcome.cell("tiled")["ran_on"]["agent"] == "far"
    x = saved[0]["input.x.npy"]
    assert (x.shape, x.dtype) == ((3, 33), np.float32)
    for tensors in saved:
        assert np.array_equal(tensors["input.x.npy"], x)
        assert np.array_equal(tensors["expected.output.npy"], 2 * x)
        assert np.array_equal(tensors["actual.output.npy"], 2 * x * (np.arange(33) < 32))


def test_repro_refuses_an_id_that_is_not_the_ops(fleetctl, project):
    folder = project(FILES)
    for case, cause in {"g9:00000000:M=3,N=33": "g9", "g1:00000000:M=3": "N", "nonsense": "nonsense"}.items():
        outcome = fleetctl("repro", case, folder, "--op", "tiled")
        assert (outcome.code, cause in outcome.err) == (2, True), outcome


STATEFUL = """
    import numpy as np
    workspaces, calls = [], []
    def sized_once(x):
        if not workspaces: workspaces.append(np.empty(max(x.size, 4)))
        workspaces[0][: x.size] = 2 * x
        return workspaces[0][: x.size].astype(x.dtype)
    def late_start(x):
        calls.append(x)
        return 2 * x if len(calls) > 1 else x
    def reference(x): return x + x
"""


@pytest.mark.parametrize(
    ("name", "condition"), [("sized_once", "only after the cases that come before it in its cell"), ("late_start", "")]
)
def test_a_failure_that_rests_on_other_calls_is_not_laid_to_its_size(fleetctl, project, name, condition):
    config = CPU_ONLY + op(name, dims={"n": {"min": 1, "max": 600}})
    folder = project({"fleet.toml": config, "ops.py": STATEFUL})
    outcome = fleetctl("run", folder, "--json")
    cell = outcome.cell(name)
    assert cell["failure"]["condition"] == condition
    assert "only when" not in fleetctl("status", outcome.json["id"]).out
    # The fleet would otherwise remember that this snapshot has failed.
    project({"another": "snapshot"})
    again = fleetctl("repro", cell["failure"]["smallest_case"], "--json", cwd=folder)
    assert (again.code, again.cell(name)["reason"]) == (1, cell["reason"]), again
