"""Native kernels on the fleet: the cache, artifact checks before a launch, and changes against the base."""

import shutil

import pytest

from tests.native import spilling
from tests.native.conformance.suite import axpy, copy_project
from tests.native.targets import DOUBLES, HIP, POCL
from tests.support.configs import kernel
from tests.support.programs import REPOSITORY


def test_the_examples_pass_and_only_a_changed_header_compiles_again(fleetctl, tmp_path):
    folder = shutil.copytree(REPOSITORY / "examples/kernels", tmp_path / "example")

    def run(*flags):
        outcome = fleetctl("run", folder, "--json", "--arch", "cpu", *flags)
        assert outcome.code == 0, outcome
        return outcome.json["cells"]

    first = run()
    assert [(cell["kernel"]["cached"], len(cell["benchmarks"])) for cell in first] == [(False, 1)] * 6
    (folder / "notes.txt").write_text("Another snapshot, with the same sources.")
    assert [cell["kernel"]["cached"] for cell in run("--no-benchmarks")] == [True] * 6
    with (folder / "include/element.h").open("a") as header:
        header.write("// Changed.\n")
    assert [cell["kernel"]["cached"] for cell in run("--no-benchmarks", "--quick")] == [False] * 2


def test_a_check_that_fails_stops_the_launch_and_one_that_cannot_be_made_is_no_pass(fleetctl, project):
    entries = [axpy(artifact_checks={"max_registers": 1})]
    failed = fleetctl("run", copy_project(project, HIP, *entries), "--json", env=DOUBLES).cell("axpy")
    assert (failed["status"], failed["cases"], "over max_registers = 1" in failed["reason"]) == ("failed", 0, True)
    unknown = fleetctl("run", copy_project(project, POCL, *entries), "--json").cell("axpy")
    assert (unknown["status"], unknown["cases"]) == ("not_tested", 4)


@pytest.mark.parametrize("trust", [[], ["--untrusted"]], ids=["trusted", "untrusted"])
def test_a_build_error_names_its_line_and_spares_other_kernels(cluster, project, trust):
    cluster.start_agent("a", "--device", "cpu", config="accept_untrusted = true")
    folder = copy_project(project, POCL, axpy())
    config = (folder / "fleet.toml").read_text() + kernel("broken", source="src/b.cl", reference="refs.py:same")
    project({"fleet.toml": config, "src/b.cl": "kernel void b() {\n  missing;\n}\n"})
    outcome = cluster.fleetctl("submit", folder, "--json", *trust)
    assert outcome.statuses == {"axpy": "passed", "broken": "failed"}
    assert outcome.cell("broken")["failure"]["location"] == {"path": "src/b.cl", "line": 2}


def test_a_kernel_without_a_launch_is_compiled_and_compared_with_its_base(fleetctl, repository):
    def config(count):
        entry = kernel("k", source={"amd": "k.cu"}, reference="r.py", hyperparameters={"buildtime": {"VALUES": count}})
        return {"fleet.toml": '[matrix]\narchs = ["gfx1030"]\n' + entry}

    repository.commit(spilling.SOURCES | config(8))
    outcome = fleetctl("run", repository.write(config(300)), "--json", "--base", "main", env=DOUBLES)
    cell = outcome.cell("k")
    assert (outcome.code, cell["status"]) == (3, "not_tested")
    before, after = cell["kernel"]["base_resources"], cell["kernel"]["resources"]
    change = f"{before['registers']} → {after['registers']} registers, now spills"
    assert cell["kernel"]["change"].startswith(change)
    summary = repository.folder.parent / "summary.md"
    shown = fleetctl("status", outcome.json["id"], env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)})
    assert change in shown.out
    assert change in summary.read_text()


def test_a_kernel_is_timed_against_its_base(fleetctl, repository):
    """More blocks take longer by the double's clock."""
    timed = {"benchmark": {"cases": {"n": 6400}, "reference": False}}
    copy_project(repository.write, HIP, axpy(**timed))
    repository.commit({})
    folder = copy_project(repository.write, HIP, axpy(grid="cdiv(n, THREADS) + 10", **timed))
    outcome = fleetctl("run", folder, "--json", "--base", "main", env=DOUBLES)
    (benchmark,) = outcome.cell("axpy")["benchmarks"]
    assert (outcome.code, benchmark["verdict"], benchmark["change"]) == (1, "slower", pytest.approx(0.1, rel=0.01))


def test_a_compile_error_or_a_violation_that_the_base_shares_is_not_new(fleetctl, repository):
    def change(broken):
        folder = copy_project(repository.write, HIP, axpy(), axpy("tight", artifact_checks={"max_registers": 1}))
        config = (folder / "fleet.toml").read_text() + kernel("broken", source="b.hip", reference="refs.py:same")
        return {"fleet.toml": '[policies]\nfail_on = "new"\n' + config, "b.hip": broken}

    repository.commit(change("int a = missing;"))
    for broken, code in [("// Moved.\nint a = missing;", 0), ("int a = absent;", 1)]:
        assert fleetctl("run", repository.write(change(broken)), "--base", "main", env=DOUBLES).code == code


def test_an_unordered_kernel_with_two_outputs_is_timed_against_a_tuple(fleetctl, project):
    source = """
        __kernel void gather(__global const float* x, __global float* y, __global int* count, int n) {
          if (get_global_id(0) < n) y[atomic_inc(count)] = 2 * x[get_global_id(0)];
        }
    """
    config = """
        [[kernels]]
        name = "gather"
        source = { cpu = "gather.cl" }
        reference = "refs.py:gather"
        inputs = { x = ["n"] }
        dims = { n = [64] }
        outputs.y = ["n"]
        outputs.count = { shape = [1], dtype = "int32", fill = "zeros" }
        args = ["x", "y", "count", "n"]
        grid = "cdiv(n, 64)"
        block = 64
        unordered = { outputs = ["y"] }
        benchmark = { cases = { n = 100000 }, reference = false }
    """
    reference = "import numpy\ndef gather(x): return 2 * x, numpy.array([len(x)])"
    folder = project({"fleet.toml": config, "gather.cl": source, "refs.py": reference})
    outcome = fleetctl("run", folder, "--arch", "cpu", "--json")
    assert outcome.code == 0, outcome
    (timed,) = outcome.cell()["benchmarks"][0]["kernels"]
    assert (timed["head"]["name"], timed["head"]["grid"]) == ("gather", [1563, 1, 1])
    project({"refs.py": reference.replace("len(x)", "len(x) + 1")})
    assert "'count'" in fleetctl("run", folder, "--arch", "cpu", "--json").cell()["reason"]
