"""`fleetctl lint`, with the real compilers and no device."""

import json
import subprocess

import pytest

from tests.native import spilling
from tests.native.targets import needs_nvcc, needs_ocloc
from tests.support.configs import kernel, suite
from tests.support.programs import REPOSITORY, write_files
from tests.support.schemas import validate

NVIDIA = ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120"]
BY_VENDOR = {"nvidia": "k.cu", "amd": "k.cu", "intel": "k.cl"}
ONE_OF_EACH = [pytest.param("sm_80", marks=needs_nvcc), "gfx1030", pytest.param("dg2", marks=needs_ocloc)]


@pytest.fixture
def lint(fleetctl, project):
    def lint(files, arch, config="fleet.toml", options=(), **keys):
        folder = project({config: kernel("k", **{"source": BY_VENDOR, "reference": "r.py:k", **keys}), **files})
        outcome = fleetctl("lint", folder, "--json", "--arch", arch, *options)
        validate(outcome.json, "report.schema.json#/$defs/lint")
        (entry,) = outcome.json["kernels"]
        assert outcome.code == {"passed": 0, "failed": 1}.get(entry["status"], 3)
        return entry

    return lint


def sources(body):
    return {
        "k.cu": f"__global__ void k(float* x) {{\n{body}\n}}",
        "k.cl": f"kernel void k(global float* x) {{\n{body}\n}}",
    }


def values(count):
    return {"buildtime": {"VALUES": count}}


@pytest.mark.parametrize(
    "archs",
    [pytest.param(NVIDIA, marks=needs_nvcc), ["gfx90a", "gfx1030"], pytest.param(["dg2", "pvc"], marks=needs_ocloc)],
    ids=["nvidia", "amd", "intel"],
)
def test_the_examples_compile(fleetctl, archs):
    outcome = fleetctl("lint", REPOSITORY / "examples/kernels", "--json", "--arch", ",".join(archs))
    assert (outcome.code, len(outcome.json["kernels"])) == (0, 6 * len(archs)), outcome
    for each in outcome.json["kernels"]:
        lacks_dtype = each["dtype"] == "bfloat16" and each["arch"] in ("sm_75", "gfx1030")
        assert each["status"] == "unsupported" if lacks_dtype else each["registers"] > 0


@needs_nvcc
def test_tensor_maps_and_clusters_compile_where_the_hardware_has_them(fleetctl):
    outcome = fleetctl(
        "lint", REPOSITORY / "examples/hopper", "--json", "--quick", "--arch", "sm_89,sm_90,sm_100,sm_120"
    )
    assert [each["reason"] or each["status"] for each in outcome.json["kernels"]] == [
        "sm_89 has no tma",
        *["passed"] * 3,
        "sm_89 has no clusters",
        *["passed"] * 3,
    ]


@pytest.mark.parametrize(
    ("arch", "ask"),
    [
        pytest.param("sm_80", spilling.ask_nvcc, marks=needs_nvcc),
        ("gfx1030", spilling.ask_hipcc),
        pytest.param("dg2", spilling.ask_ocloc, marks=needs_ocloc),
    ],
)
def test_a_spill_fails_with_the_compilers_own_counts(lint, project, arch, ask):
    checks = {"max_spills": 0}
    assert lint(spilling.SOURCES, arch, hyperparameters=values(8), artifact_checks=checks)["status"] == "passed"
    entry = lint(spilling.SOURCES, arch, hyperparameters=values(300), artifact_checks=checks)
    assert (entry["status"], "over max_spills = 0" in entry["reason"]) == ("failed", True)
    own = ask(project({}))
    assert {key: entry[key] for key in own} == own


@needs_nvcc
def test_gpuemus_limits_hold_only_in_its_own_file(lint):
    keys = {"source": "k.cu", "hyperparameters": values(100)}
    assert "over max_registers = 64" in lint(spilling.SOURCES, "sm_80", "gpuemu.toml", **keys)["reason"]
    assert lint(spilling.SOURCES, "sm_80", "fleet.toml", **keys)["status"] == "passed"


@pytest.mark.parametrize(
    ("arch", "vendor", "store"),
    [
        pytest.param("sm_80", "nvidia", "st.global", marks=needs_nvcc),
        ("gfx1030", "amd", "global_store"),
        pytest.param("dg2", "intel", "send", marks=needs_ocloc),
    ],
)
def test_patterns_are_each_vendors_own(lint, arch, vendor, store):
    files = sources("*x = 1;")
    ptx = lint(files, arch, artifact_checks={"required_patterns": ["wgmma"], "forbidden_patterns": ["k.cu"]})
    assert ptx["reason"] == ("the required pattern 'wgmma' is missing" if vendor == "nvidia" else "")
    own = lint(files, arch, artifact_checks={vendor: {"required_patterns": [store], "forbidden_patterns": [store]}})
    assert own["reason"] == f"the forbidden pattern '{store}' is there"


@pytest.mark.parametrize(
    ("arch", "vendor", "sine"),
    [pytest.param("sm_80", "nvidia", "sin.approx", marks=needs_nvcc), ("gfx1030", "amd", "v_sin")],
)
def test_a_kernel_answers_for_what_it_calls_and_for_nothing_else(lint, arch, vendor, sine):
    source = (
        "__device__ __attribute__((noinline)) void helper(float* x, int n) { int own = threadIdx.x + __sinf(n);"
        + spilling.BODY
    )
    source += "__global__ void k(float* x) { helper(x, *x); }\n"
    source += "namespace { template <int N> __global__ void wmma_copy(float* x) { *x = N; } }\n"
    source += "void use() { wmma_copy<1><<<1, 1>>>(nullptr); wmma_copy<2><<<1, 1>>>(nullptr); }\n"
    checks = {vendor: {"max_spills": 0, "required_patterns": ["wmma"], "forbidden_patterns": [sine]}}
    keys = {"hyperparameters": values(300), "artifact_checks": checks}
    caller = lint({"k.cu": source}, arch, source={vendor: "k.cu"}, **keys)
    assert (caller["spills"] > 0, f"'{sine}' is there" in caller["reason"]) == (True, True)
    other = lint({"k.cu": source}, arch, source={vendor: "k.cu"}, entry="wmma_copy<2>", **keys)
    assert other["reason"] == "the required pattern 'wmma' is missing"


@needs_ocloc
@pytest.mark.parametrize(
    ("include", "flags"),
    [
        ('#define H "sub/n.h"\n#include H // see "notes"', ""),
        ('/* "a" */ #include "sub/n.h"', ""),
        ("#include <n.h>", "-I../outside"),
    ],
)
def test_a_header_is_followed_however_it_is_reached(lint, include, flags):
    for size in (8, 16):
        files = dict.fromkeys(["sub/n.h", "../outside/n.h"], f"#define N {size}\n")
        files |= sources(include + "\nlocal volatile float row[N]; row[(int)*x] = 1; *x = row[1];")
        assert lint(files, "dg2", source="k.cl", flags=flags)["shared_memory"] == 4 * size


def test_what_a_compiler_does_not_report_is_unknown_and_no_pass(lint):
    entry = lint(sources("*x = 1;"), "cpu", source="k.cl", artifact_checks={"max_spills": 0})
    assert (entry["status"], entry["spills"], entry["registers"]) == ("not_tested", None, None)
    assert "max_spills cannot be checked" in entry["reason"]


@pytest.mark.parametrize("arch", [*ONE_OF_EACH, "cpu"])
def test_an_error_is_at_its_line_and_only_a_change_compiles_again(lint, arch):
    folder = "include" if arch == "cpu" else "in clude"  # PoCL takes no option with a space.
    inner = f"{folder}/inner.h"
    keys = {"source": BY_VENDOR | {"cpu": "k.cl"}, "include_dirs": [folder], "flags": "-DSECOND=2"}
    files = sources('#include "outer.h"') | {f"{folder}/outer.h": '#include "inner.h"\n'}
    broken = lint(files | {inner: "// A comment.\n*x = missing;\n"}, arch, **keys)
    assert (broken["status"], broken["failure"]["location"]) == ("failed", {"path": inner, "line": 2})
    changes = [{inner: "*x = SECOND;\n"}, {"README": "x"}, {inner: "*x = -SECOND;\n"}]
    found = [(each["status"], each["cached"]) for each in (lint(files | change, arch, **keys) for change in changes)]
    assert found == [("passed", False), ("passed", True), ("passed", False)]


@pytest.mark.parametrize("arch", ONE_OF_EACH)
def test_arguments_are_held_to_the_kernels_parameters(lint, arch):
    launch = {"inputs": {"y": [1]}, "outputs": {"x": [1]}, "grid": 1, "block": 1, "hyperparameters": values(8)}
    wide = lint(spilling.SOURCES, arch, args=["x", "1: int64"], **launch)
    assert wide["reason"] == "the kernel's parameter 2 takes 4 bytes, but the argument '1' has 8"
    assert (
        lint(spilling.SOURCES, arch, args=["x"], **launch)["reason"]
        == "the kernel takes 2 parameters, but 'args' has 1"
    )
    if arch != "gfx1030":  # AMD's metadata gives only the size of a value.
        real = lint(spilling.SOURCES, arch, args=["x", 1.5], **launch)
        assert real["reason"] == "the kernel's parameter 2 takes an integer, but the argument '1.5' is a float"
    assert "did you mean 'k'" in lint(spilling.SOURCES, arch, args=["x", 1], entry="K", **launch)["reason"]


@needs_ocloc
def test_spirv_is_compiled_as_it_is(lint, project):
    folder = project(sources("*x = 1;"))
    command = ["ocloc", "-q", "-file", "k.cl", "-device", "dg2", "-spv_only", "-output_no_suffix"]
    subprocess.run(command, cwd=folder, check=True)
    assert lint({}, "pvc", source="k.spv")["registers"] == 128


def test_an_arch_that_the_compiler_refuses_is_no_pass(lint):
    entry = lint(sources("*x = 1;"), "gfx1201")
    assert (entry["status"], "hipcc cannot build for gfx1201" in entry["reason"]) == ("error", True)


@needs_ocloc
def test_a_fault_is_written_as_sarif(lint, tmp_path):
    lint(sources("missing;"), "dg2", options=["--sarif", tmp_path / "out.sarif"])
    (result,) = json.loads((tmp_path / "out.sarif").read_text())["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("k.cl", 2)


def stand_in_for_torch(folder, version, body):
    """A PyTorch with one header, which is far quicker to compile than the real ones."""
    files = {
        "torch/__init__.py": f"__version__ = '{version}'\ncompiled_with_cxx11_abi = lambda: True",
        "torch/utils/cpp_extension.py": f"""
            COMMON_NVCC_FLAGS = ["-DFROM_TORCH", "-DUNWANTED"]
            include_paths = lambda: [{str(folder / "include")!r}]
            STANDARD = "-std=c++20"
            """,
        "include/c10/macros/Macros.h": f"#define BODY {body}",
    }
    return {"PYTHONPATH": str(write_files(folder, files)), "PYTHONDONTWRITEBYTECODE": "1"}


@needs_nvcc
def test_an_extension_gets_the_headers_and_definitions_of_the_agents_pytorch(fleetctl, project, tmp_path):
    source = """
        #include <c10/macros/Macros.h>
        #if !defined(FROM_TORCH) || defined(UNWANTED) || __cplusplus < 202002
        #error
        #endif
        __global__ void k(float* x) { BODY; }
        """
    folder = project({"fleet.toml": kernel("k", source="k.cu", flags="-UUNWANTED"), "k.cu": source})

    def lint_with(environment):
        return fleetctl("lint", folder, "--json", env=environment).json["kernels"][0]

    first = stand_in_for_torch(tmp_path / "torch", "1", "*x = 1")
    assert [(each["status"], each["cached"]) for each in map(lint_with, [first, first])] == [
        ("passed", False),
        ("passed", True),
    ]
    assert lint_with(stand_in_for_torch(tmp_path / "torch", "2", "*x = missing"))["status"] == "failed"
    write_files(tmp_path / "torch", {"torch/__init__.py": "raise ImportError('no torch here')"})
    entry = lint_with(first)
    assert (entry["status"], "no torch here" in entry["reason"]) == ("error", True)


@needs_nvcc
def test_a_config_of_suites_has_the_kernels_of_its_extension_compiled(fleetctl, project, current_torch):
    source = "#include <c10/cuda/CUDAMacros.h>\n#include <c10/util/Half.h>\n__global__ void k(c10::Half* x) { *x = 1; }"
    outcome = fleetctl("lint", project({"fleet.toml": suite("unit"), "csrc/a.cu": source}), "--json", env=current_torch)
    (entry,) = outcome.json["kernels"]
    assert (outcome.code, entry["name"], "with PyTorch" in entry["compiler"]) == (0, "k", True), outcome
