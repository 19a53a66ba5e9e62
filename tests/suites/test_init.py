"""What `fleetctl init` makes of a repository works at once."""

import shutil

import pytest

from tests.support.programs import REPOSITORY


def test_pytest_and_ctest_are_found(fleetctl, project):
    folder = project(
        {
            "src/mine/__init__.py": "",
            "tests/test_a.py": "import mine\ndef test_a(): pass",
            "CMakeLists.txt": "project(a NONE)\ninclude(CTest)\nadd_test(NAME a COMMAND true)",
        }
    )
    assert fleetctl("init", folder).code == 0
    assert fleetctl("run", folder, "--json").statuses == {"pytest": "passed", "ctest": "passed"}


def test_a_config_that_works_is_left_alone(fleetctl, project):
    task = project({"config.yaml": "task_name: a\njob_name: b", "task.py": ""})
    for folder in (task, shutil.copytree(REPOSITORY / "examples/gpuemu", task.with_name("gpuemu"))):
        outcome = fleetctl("init", folder, "--json")
        assert (outcome.code, outcome.json["written"], "works as it is" in outcome.err) == (0, [], True)


def test_a_cuda_program_becomes_a_suite_for_nvidia(fleetctl, project):
    folder = project({'a "b".cu': "int main() {}"})
    assert fleetctl("init", folder).code == 0
    cells = fleetctl("plan", folder, "--arch", "sm_90", "--arch", "cpu", "--json").json["cells"]
    assert [(cell["op"], cell["status"]) for cell in cells] == [('a "b"', "queued"), ('a "b"', "unsupported")]


@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")
def test_cuda_kernels_are_compiled(fleetctl, project):
    folder = project({"k.cu": 'extern "C" __global__ void __launch_bounds__(64) fill(float* x) { *x = 1; }'})
    assert "fleetctl lint" in fleetctl("init", folder).out
    outcome = fleetctl("lint", folder, "--json")
    assert (outcome.code, outcome.json["kernels"][0]["status"]) == (0, "passed"), outcome
