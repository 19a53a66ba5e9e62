"""A browser against the real programs: a real agent runs real ops while it watches."""

from tests.support.admin import new_token
from tests.support.configs import CPU_ONLY, DOUBLE, op, sleepers, suite, timed_op
from tests.web.browser import run_in_browser

MARKUP = "</script><img src=x onerror=alert(1)>"
OPS = f"""{DOUBLE}
import pathlib, time
def gated(x):
    print("at the gate", flush=True)
    while not (pathlib.Path.home() / ".nv/open").exists():
        time.sleep(0.02)
    print("through the gate")
    return 2 * x
def wrong(x):
    print({MARKUP!r})
    out = 2 * x
    out[:, -1] = 0
    return out
"""


def test_watching_rerunning_accepting_and_draining(cluster, project, repository):
    agent = cluster.start_agent("real", "--device", "cpu")
    repository.commit({"fleet.toml": CPU_ONLY + timed_op("nap"), "ops.py": sleepers(nap=1)})
    repository.write({"ops.py": sleepers(nap=8)})
    regressed = cluster.fleetctl("submit", repository.folder, "--base", "HEAD", "--json").json["id"]
    wrong = op(MARKUP, module="ops:wrong", inputs={"x": [8, 33]}, dims=None)
    folder = project({"fleet.toml": CPU_ONLY + op("double") + op("gated") + wrong, "ops.py": OPS})
    tokens = {"viewer": new_token(cluster, "reader")}
    run_in_browser(
        "live", cluster, project=folder, gate=agent.lasting / "open", markup=MARKUP, regressed=regressed, **tokens
    )


def test_a_suite_shows_each_test_and_its_history(cluster, repository):
    cluster.start_agent("a", "--device", "cpu")
    tests = "import pytest\ndef test_gated(): pytest.skip('needs sm_90')\ndef test_sum(): assert {} == 2"
    for value in (2, 3):
        repository.commit({"fleet.toml": CPU_ONLY + suite("unit"), "test_a.py": tests.format(value)})
        outcome = cluster.fleetctl("submit", repository.folder, "--json")
    run_in_browser("suite", cluster, run=outcome.json["id"])


def test_a_graded_suite_shows_its_kernels(cluster, project):
    cluster.start_agent("a", "--device", "cpu")
    tests = "from kernels import f\ndef test_loose(): assert f() > 0\ndef test_idle(): pass"
    kernels = "def f(): return 1.1\ndef g(): return 1.1"
    folder = project({"fleet.toml": CPU_ONLY + suite("unit"), "test_a.py": tests, "kernels.py": kernels})
    outcome = cluster.fleetctl("grade", folder, "--json", "--subject=kernels:f", "--subject=kernels:g")
    run_in_browser("grade", cluster, run=outcome.json["run"])
