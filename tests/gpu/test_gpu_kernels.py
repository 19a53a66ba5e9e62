"""Native kernels. Needs an NVIDIA GPU, nvcc, compute-sanitizer and ncu. scripts/gpu-check runs these."""

from pathlib import Path

import pytest

from tests.native.conformance.suite import Conformance, Target
from tests.support.configs import DOUBLE, kernel, op, suite
from tests.support.programs import REPOSITORY

SOURCE = (Path(__file__).with_name("faulty") / "native.cu").read_text()
FILES = {"native.cu": SOURCE, "refs.py": "def same(x): return x"}


@pytest.fixture(scope="module")
def gpu(fleetctl):
    return fleetctl("agents", "--json").json["agents"][0]["devices"][0]


class TestConformance(Conformance):
    @pytest.fixture(params=["cuda", "opencl"])
    def target(self, request, gpu):
        if request.param == "opencl" and "opencl" not in gpu["apis"]:
            pytest.skip("this host has no OpenCL driver for its GPU")
        return Target(request.param, gpu["arch"])


def copies(*names):
    launch = {"inputs": {"x": [64]}, "outputs": {"out": [64]}, "args": ["x", "out"], "grid": 1, "block": 64}
    return "".join(kernel(name, source="native.cu", reference="refs.py:same", **launch) for name in names)


def test_softmax_and_matmul_pass_in_three_dtypes_and_are_timed(fleetctl):
    outcome = fleetctl("run", REPOSITORY / "examples/kernels", "--json")
    assert outcome.code == 0, outcome
    found = [(cell["kernel"]["api"], cell["benchmarks"][0]["head"]["median"] > 0) for cell in outcome.json["cells"]]
    assert found == [("cuda", True)] * 6


def test_a_tensor_map_copy_and_a_cluster_pass(fleetctl, gpu):
    if "tma" not in gpu["capabilities"]:
        pytest.skip("it takes Hopper or Blackwell")
    outcome = fleetctl("run", REPOSITORY / "examples/hopper", "--json")
    assert (outcome.code, [cell["status"] for cell in outcome.json["cells"]]) == (0, ["passed"] * 4), outcome


def test_a_race_and_a_stray_read_pass_until_they_are_sanitized(fleetctl, project):
    folder = project(FILES | {"fleet.toml": copies("race", "overrun", "sound")})
    assert fleetctl("run", folder).code == 0
    outcome = fleetctl("run", folder, "--json", "--sanitize", "memcheck,racecheck,initcheck,synccheck")
    assert outcome.statuses == {"race": "failed", "overrun": "failed", "sound": "passed"}, outcome
    for name in ("race", "overrun"):
        line = outcome.cell(name)["failure"]["location"]["line"]
        assert SOURCE.splitlines()[line - 1].endswith(f"// {name}")


def test_a_python_op_is_sanitized(fleetctl, project):
    folder = project({"fleet.toml": op("double", frameworks=["pytorch"]), "ops.py": DOUBLE})
    cell = fleetctl("run", folder, "--json", "--sanitize", "memcheck").cell("double")
    assert (cell["status"], cell["notes"]) == ("passed", ["memcheck found nothing"]), cell


def test_a_suite_is_sanitized(fleetctl, project):
    """The stray values go into a maximum, or the compiler would not read them."""
    tests = """
        import torch, triton, triton.language as tl
        @triton.jit
        def copy(source, target, size, BLOCK: tl.constexpr):
            at = tl.arange(0, BLOCK)
            tl.store(target + at, tl.minimum(tl.max(tl.load(source + at)), 1), at < size)
        def check(size):
            source, target = torch.ones(size, device="cuda"), torch.zeros(size, device="cuda")
            copy[(1,)](source, target, size, 128)
            assert target.equal(source)
        def test_sound(): check(128)
        def test_overrun(): check(100)
        def test_host(): pass
    """
    config = "".join(suite(name, f"python3 -m pytest -k {name}") for name in ("sound", "overrun", "host"))
    folder = project({"fleet.toml": config, "test_copy.py": tests})
    assert fleetctl("run", folder).code == 0
    outcome = fleetctl("run", folder, "--json", "--sanitize", "memcheck")
    assert outcome.statuses == {"sound": "passed", "overrun": "failed", "host": "passed"}, fleetctl("logs")
    assert outcome.cell("sound")["notes"][0] == "memcheck found nothing"
    assert outcome.cell("overrun")["failure"]["location"] == {"path": "test_copy.py", "line": 5}, outcome


def test_ncu_leaves_a_report_or_says_that_it_may_not(fleetctl, project):
    outcome = fleetctl("run", project(FILES | {"fleet.toml": copies("sound")}), "--json", "--profile", "default")
    (note,) = outcome.cell("sound")["notes"]
    kept = [each["name"] for each in fleetctl("artifacts", "--json").json["artifacts"]]
    assert (outcome.code, kept) == (0, [] if "lacks permission" in note else ["profile.ncu-rep"]), note
