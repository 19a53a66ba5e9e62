"""Kernels are compiled before a device is taken, and once for all of a project's agents.

Triton compiles for an H100 here as it would on one, and nothing is launched.
"""

import json
import shutil

import pytest

from tests.support.configs import CPU_ONLY, suite
from tests.support.triton_suites import triton_suite

KERNELS = """
    import triton, triton.language as tl
    import choices
    @triton.jit
    def helper(x): return x + 1
    @triton.autotune([triton.Config({})], [])
    @triton.jit
    def kernel(out, BLOCK: tl.constexpr, KIND: tl.constexpr):
        at = tl.arange(0, BLOCK)
        tl.store(out + at, choices.curve(helper(at).to(tl.float32)).to(KIND))
"""
TESTS = """
    import json, os, pytest, triton, triton.language as tl
    from triton.backends.compiler import GPUTarget
    from kernels import kernel
    @pytest.mark.parametrize("block", [16, 32, 64, 128])
    def test_compiles(block):
        hits = []
        triton.knobs.compilation.listener = lambda cache_hit, **_: hits.append(cache_hit)
        signature = {"out": "*fp16", "BLOCK": "constexpr", "KIND": "constexpr"}
        source = triton.compiler.ASTSource(kernel.fn, signature, {"BLOCK": block, "KIND": tl.float16})
        compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32), options={"num_warps": 2})
        assert compiled.asm["cubin"].startswith(b"\\x7fELF")
        with open(os.environ["FLEET_OUTPUT"] + "/seen", "a") as seen:
            print(json.dumps([hits[0], "math.sqrt" in compiled.asm["ttir"]]), file=seen)
"""


def with_curve(name):
    return {"choices.py": f"import triton.language as tl\ncurve = tl.{name}"}


@pytest.fixture
def compile_(cluster, project, tmp_path):
    """Runs the suite, and says for each kernel whether it was in the cache, and whether it takes a root."""
    if not (ptxas := shutil.which("ptxas")):
        pytest.skip("it takes ptxas")
    config = triton_suite("unit", {"TRITON_PTXAS_PATH": ptxas}, artifacts="{output}/seen")
    files = {"fleet.toml": f'[project]\nname = "{tmp_path.name}"\n{CPU_ONLY}{config}', "test_a.py": TESTS}
    project(files | {"kernels.py": KERNELS} | with_curve("exp"))

    def run(changes, *flags):
        outcome = cluster.fleetctl("submit", project(changes), "--json", *flags)
        assert outcome.code == 0, (outcome, cluster.fleetctl("logs"))
        cluster.fleetctl("artifacts", "--save", folder := tmp_path / str(outcome.json["id"]))
        return {tuple(json.loads(line)) for line in next(folder.glob("*seen")).read_text().splitlines()}

    return run


def test_kernels_are_compiled_ahead_shared_and_never_stale(cluster, compile_, current_torch):
    def start(name):
        return cluster.start_agent(name, "--device", "cpu", config="accept_untrusted = true", env=current_torch)

    first = start("a")
    assert compile_({}) == {(False, False)}
    assert compile_({"kernels.py": KERNELS.replace("x + 1", "x + 2")}) == {(True, False)}
    assert "4 of 4 are ready" in cluster.fleetctl("logs").out
    first.stop()

    second = start("b")
    assert compile_({}) == {(True, False)}
    assert "compiling" not in cluster.fleetctl("logs").out
    assert compile_({}, "--untrusted") == {(True, False)}
    # Triton's own key is the same for this.
    assert {takes_root for _, takes_root in compile_(with_curve("sqrt"), "--untrusted")} == {True}
    assert compile_({}) == {(False, True)}

    for cubin in second.home.rglob("*.cubin"):
        cubin.write_bytes(b"")
    assert compile_({}) == {(True, True)}
    assert "is damaged, and is dropped" in cluster.fleetctl("logs").out


def test_a_fresh_agent_builds_from_what_another_has_compiled(cluster, project):
    build = "ccache -z && cc -c k.c && ccache --print-stats | grep -E '^(direct_cache_hit|cache_miss)\\s[1-9]'"
    files = {"fleet.toml": CPU_ONLY + suite("built", "test -s k.o", build=build), "k.c": "int f(void) { return 1; }"}
    for name, count in (("a", "cache_miss"), ("b", "direct_cache_hit")):
        agent = cluster.start_agent(name, "--device", "cpu")
        assert cluster.fleetctl("submit", project(files | {"README.md": name})).code == 0
        assert f"\n{count}\t1" in cluster.attempts(cluster.get("/runs")["runs"][0]["id"])[0]["log"]
        agent.stop()
