"""A browser reads a real run's failures, and runs the commands that it is shown."""

from tests.e2e.test_explanations import STATEFUL
from tests.support.configs import CPU_ONLY, op, suite
from tests.web.browser import run_in_browser

TESTS = """import ctypes, os, numpy
def test_old():
    assert False
def test_prints():
    print("said before the crash")
    assert os.environ.get("MODE") != "{mode}"
def innermost():
    ctypes.string_at(0) if {crashes} else None
def test_crashes():
    innermost()
def test_passes():
    pass
"""


def test_failures_come_with_their_evidence_and_with_commands_that_fail_too(cluster, repository):
    cluster.start_agent("a", "--device", "cpu")
    config = CPU_ONLY + suite("unit")
    repository.commit({"my kernels/fleet.toml": config, "my kernels/test_a.py": TESTS.format(mode="", crashes=False)})
    folder = repository.folder / "my kernels"
    changed = {"fleet.toml": config + op("sized_once", dims={"n": {"min": 1, "max": 600}}), "ops.py": STATEFUL}
    changed["test_a.py"] = TESTS.format(mode="fast", crashes=True)
    repository.commit({f"my kernels/{name}": text for name, text in changed.items()})
    run = cluster.fleetctl("submit", folder, "--json", "--base=HEAD~", "--set=suites.unit.variables.MODE=fast").json
    # The fleet would otherwise remember that this snapshot has failed.
    repository.commit({"my kernels/another": "snapshot"})
    run_in_browser("reproducing", cluster, run=run["id"], top=repository.folder, folder=folder)
