"""Each cell status and exit code, through `fleetctl run`."""

import pytest

from tests.support.configs import CPU_ONLY, DOUBLE, op


@pytest.fixture
def run(fleetctl, project):
    def run_project(config, ops="", *arguments, matrix=CPU_ONLY):
        folder = project({"fleet.toml": matrix + config, "ops.py": DOUBLE + ops})
        return fleetctl("run", folder, "--json", *arguments)

    return run_project


def verdict(outcome):
    return outcome.code, outcome.json["status"]


def test_passed(run):
    outcome = run(op("double", dtypes=["float32", "float16"]))
    assert verdict(outcome) == (0, "passed")
    cells = [tuple(cell[key] for key in ("op", "dtype", "arch", "status", "cases")) for cell in outcome.json["cells"]]
    assert cells == [("double", "float32", "cpu", "passed", 2), ("double", "float16", "cpu", "passed", 2)]


def test_failed(run):
    outcome = run(op("double") + op("bad"), "def bad(x):\n y = 2 * x\n y[3:4] = 100\n return y")
    assert verdict(outcome) == (1, "failed")
    assert outcome.statuses == {"double": "passed", "bad": "failed"}
    cell = outcome.cell("bad")
    assert (cell["cases"], cell["failed_cases"]) == (2, 1)
    assert cell["failure"]["inputs"] == ["x: float32[5]"]
    assert (cell["failure"]["mismatch"]["index"], cell["failure"]["mismatch"]["actual"]) == ([3], "100")


def test_timed_out(run):
    outcome = run(op("hang"), "def hang(x):\n while True: pass", "--set", "ci.test_timeout=1")
    assert verdict(outcome) == (1, "failed")
    assert outcome.statuses == {"hang": "timed_out"}
    assert "in hang" in outcome.cell("hang")["failure"]["trace"]


def test_unsupported_blocks_only_if_the_op_ran_nowhere(run):
    outcome = run(op("double", requires={"archs": ["cpu"]}), matrix='[matrix]\narchs = ["cpu", "turing"]\n')
    assert verdict(outcome) == (0, "passed")
    assert outcome.cell(arch="turing")["status"] == "unsupported"

    outcome = run(op("double", requires={"capabilities": ["tma"]}))
    assert verdict(outcome) == (3, "incomplete")
    assert (outcome.cell()["status"], outcome.cell()["reason"]) == ("unsupported", "cpu has no tma")


def test_no_agent_is_at_once_in_local_mode_and_blocks_unless_optional(run):
    outcome = run(op("double"), "", "--set", "ci.no_agent_timeout=9999", matrix='[matrix]\narchs = ["cpu", "pvc"]\n')
    assert verdict(outcome) == (3, "incomplete")
    assert [cell["status"] for cell in outcome.json["cells"]] == ["passed", "no_agent"]

    outcome = run(op("double"), matrix=CPU_ONLY + 'optional_archs = ["pvc"]\n')
    assert verdict(outcome) == (0, "passed")
    assert outcome.cell(arch="pvc")["status"] == "no_agent"


def test_not_tested(run):
    config = (
        op("nothing", module=None)
        + op("itself", module="ops:reference")
        + op("alias")
        + op("empty", module="ops:double", dims={"n": [0]})
    )
    outcome = run(config, "alias = reference")
    assert verdict(outcome) == (3, "incomplete")
    assert set(outcome.statuses.values()) == {"not_tested"}
    assert "never compared with itself" in outcome.cell("alias")["reason"]
    assert "no case had an output element" in outcome.cell("empty")["reason"]


def test_error_when_the_reference_breaks(run):
    references = {
        "raises": "raise ValueError('no')",
        "crashes": "import os; os.abort()",
        "hangs": "while True: pass",
        "nan": "return x * float('nan')",
    }
    config = "".join(op(name, module="ops:double", reference=f"ops:{name}") for name in references)
    code = "".join(f"def {name}(x):\n {body}\n" for name, body in references.items())
    outcome = run(config, code, "--set", "ci.test_timeout=2")
    assert verdict(outcome) == (3, "incomplete")
    assert set(outcome.statuses.values()) == {"error"}
    assert outcome.cell("raises")["reason"] == "the reference raised ValueError: no"
    assert outcome.cell("crashes")["reason"] == "the reference was killed by SIGABRT"
    assert "the reference took longer" in outcome.cell("hangs")["reason"]
    assert "the reference gave NaN" in outcome.cell("nan")["reason"]


def test_cancelled_when_the_run_is_overdue(run):
    outcome = run(op("hang"), "import time\ndef hang(x): time.sleep(600)", "--set", "ci.thorough_timeout=1")
    assert verdict(outcome) == (3, "incomplete")
    assert outcome.cell()["status"] == "cancelled"
    assert "thorough_timeout = 1 s" in outcome.cell()["reason"]


def test_a_failure_outranks_what_is_incomplete(run):
    assert verdict(run(op("bad") + op("nothing", module=None), "def bad(x): return 3 * x")) == (1, "failed")


@pytest.mark.parametrize(
    ("config", "arguments", "cause"),
    [
        ("[[ops]\n", [], "fleet.toml:3"),
        ("", [], "declares no ops"),
        (op("double", reference="missing.py:f"), [], "'missing.py' does not exist"),
        (op("double"), ["--op", "duoble"], "did you mean 'double'?"),
        (op("double"), ["--dtype", "float17"], "unknown dtype 'float17'"),
        (op("double"), ["--arch", "ampre"], "did you mean 'ampere'?"),
        (op("double"), ["--frobnicate"], "--frobnicate"),
        (op("double"), ["--junit", "/proc/no/such.xml"], "--junit: cannot write"),
    ],
)
def test_bad_usage_or_config_exits_with_2(run, config, arguments, cause):
    outcome = run(config, "", *arguments)
    assert outcome.code == 2
    assert cause in outcome.err
    assert cause in outcome.json["error"]
