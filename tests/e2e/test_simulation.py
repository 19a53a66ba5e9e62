"""Triton's interpreter on the CPU, subsets of its blocks, and the examples that run in it."""

import json
import os
import subprocess

import tomllib

from tests.support.configs import CPU_ONLY, op
from tests.support.programs import REPOSITORY

EXAMPLES = REPOSITORY / "examples/llm"
KERNELS = """
    import torch, triton, triton.language as tl
    from triton.language.extra import libdevice
    DEVICE = triton.runtime.driver.active.get_active_torch_device() if __name__ == "ops" else None
    @triton.jit
    def twice(x, out, n, wrong: tl.constexpr):
        at = tl.program_id(0) * 8 + tl.arange(0, 8)
        tl.store(out + at, tl.load(x + at, at < n) * 2.0 + (tl.program_id(0) == wrong), at < n)
    def double(x, wrong=-1):
        assert x.is_cuda and x.device == DEVICE
        out = torch.empty_like(x)
        with torch.cuda.device(x.device):
            twice[(triton.cdiv(len(x), 8),)](x, out, len(x), wrong)
        return out
    def reference(x): return x + x
"""
VECTORS = {"frameworks": "pytorch", "dims": {"n": [3, 30]}}


def test_each_example_passes_and_its_faulty_twin_fails(fleetctl, current_torch):
    entries = tomllib.loads((EXAMPLES / "fleet.toml").read_text())["ops"]
    assert len(entries) == 9
    assert (
        max(len(part.strip().splitlines()) for part in (EXAMPLES / "fleet.toml").read_text().split("[[ops]]")[1:]) < 10
    )
    # Each case of a random op takes many calls.
    fewer = ["--set=ops.dropout.values=zeros", "--set=ops.top_p.values=even"]
    fewer += [f"--set=ops.{name}.layouts=reused" for name in ("dropout", "top_p")]
    options = ["run", EXAMPLES, "--json", "--arch=cpu", *fewer]
    sound = fleetctl(*options, env=current_torch)
    assert {(cell["status"], cell["simulated"]) for cell in sound.json["cells"]} == {("passed", True)}, sound
    faults = [f"--set=ops.{each['name']}.module={each['name']}:faulty" for each in entries]
    faulty = fleetctl(*options, *faults, env=current_torch)
    assert {cell["status"] for cell in faulty.json["cells"]} == {"failed"}, faulty
    assert {each["kind"] for cell in faulty.json["cells"] for each in cell["findings"]} <= {
        "values",
        "mean_error",
        "distribution",
    }


def test_code_for_a_gpu_runs_as_it_is_or_is_not_tested(fleetctl, project, current_torch):
    ops = """
    @triton.autotune([triton.Config({"block": 32}), triton.Config({"block": 64})], key=[])
    @triton.jit
    def mixed(x, out, n, block: tl.constexpr, assembly: tl.constexpr):
        at = tl.arange(0, block)
        own = tl.load(x + at, at < n, other=0.0)
        if assembly:
            own = tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [own], tl.float32, True, 1)
        tl.store(out + at, libdevice.tanh((own * own - 1).to(tl.float32)) + tl.sum(own, 0), at < n)
    def tuned(x, assembly=False):
        out = torch.empty_like(x)
        mixed[(1,)](x, out, len(x), assembly=assembly)
        return out
    def formula(x): return (x * x - 1).tanh() + x.sum()
    def in_assembly(x): return tuned(x, True)
    def moves(x): return 2 * x.cuda()
    def plain(x): return 2 * x
    def guarded(x):
        assert torch.cuda.is_available() and x.dim() == 1
        if x.device.type != "cuda":
            raise ValueError("no card")
        return double(x)
    def otherwise_guarded(x):
        assert x.is_cuda and x.dim() == 2
    def own_path(x): return double(x, 0) if x.is_cuda else 2 * x
    """
    entries = [op("double", **VECTORS, benchmark={"cases": {"n": 8}}), op("moves", **VECTORS), op("plain", **VECTORS)]
    entries += [op("tuned", reference="ops:formula", dtypes="bfloat16", **VECTORS), op("in_assembly", **VECTORS)]
    entries += [op(name, **VECTORS) for name in ("guarded", "otherwise_guarded", "own_path")]
    entries += [op("extension", module="native:call", **VECTORS)]
    files = {"ops.py": KERNELS + ops, "native.py": "def call(x):\n    assert x.is_cuda\n    return x"}
    outcome = fleetctl("run", project(files | {"fleet.toml": CPU_ONLY + "".join(entries)}), "--json", env=current_torch)
    wanted = dict.fromkeys(["double", "plain", "tuned", "guarded", "own_path"], "passed")
    wanted |= dict.fromkeys(["moves", "in_assembly", "extension"], "not_tested")
    assert outcome.statuses == wanted | {"otherwise_guarded": "failed"}, outcome
    assert [outcome.cell(name)["simulated"] for name in ("double", "plain", "own_path")] == [True, False, False]
    assert "its Triton kernels did not run" in outcome.cell("own_path")["notes"][0]
    assert outcome.cell("double")["benchmarks"] == []


def test_loops_and_assertions_mean_what_they_do_to_the_compiler(run, current_torch):
    ops = """
    @triton.autotune([triton.Config({"block": 1024}), triton.Config({"block": 32})], key=[])
    @triton.jit
    def looping(x, out, n, block: tl.constexpr, by_statement: tl.constexpr):
        tl.static_assert(block <= 512)
        at, total = tl.arange(0, block), tl.zeros([block], tl.float32)
        for i in range(-3, -1):
            total += tl.load(x + at + (i.to(tl.int64) // 4), at < n)
        if by_statement:
            assert at < 1
        else:
            tl.device_assert(at < 1)
        tl.store(out + at, total, at < n)
    def quiet(x, by_statement=True, **options):
        out = torch.empty_like(x)
        looping[(1,)](x, out, len(x), by_statement=by_statement, **options)
        return out
    def statement(x): return quiet(x, debug=True)
    def call(x): return quiet(x, False, debug=True)
    """
    outcome = run(KERNELS + ops, *(op(name, **VECTORS) for name in ("quiet", "statement", "call")), env=current_torch)
    assert outcome.statuses == {"quiet": "passed", "statement": "failed", "call": "failed"}, outcome


def test_the_interpreter_rounds_as_pytorch_does(run, current_torch):
    ops = """
    @triton.jit
    def cast(x, out): tl.store(out + tl.arange(0, 4096), tl.load(x + tl.arange(0, 4096)).to(out.dtype.element_ty))
    DTYPES = [torch.bfloat16, *(getattr(torch, f"float8_{each}") for each in "e4m3fn e5m2 e4m3fnuz e5m2fnuz".split())]
    def spread(x): return (x * 2.0 ** torch.arange(-12, 4).repeat(256)).float()
    def casts(x):
        narrow, wide = [x.new_empty(4096, dtype=each) for each in DTYPES], [torch.empty_like(x) for _ in DTYPES]
        for given, out in zip([spread(x)] * 5 + narrow, narrow + wide): cast[(1,)](given, out)
        return wide
    def by_torch(x): return [spread(x).to(each).double() for each in DTYPES]
    """
    keys = VECTORS | {"dims": {"n": 4096}, "tolerances": {"float32": 0}}
    outcome = run(KERNELS + ops, op("casts", reference="ops:by_torch", **keys), env=current_torch)
    assert outcome.code == 0, outcome


def test_a_subset_judges_what_its_blocks_wrote_and_nothing_else(run, current_torch):
    ops = """
    def third_is_wrong(x): return double(x, 2)
    def then_halved(x): return double(x) * 0.5 * 2
    def in_two_steps(x): return double(double(x) * 0.5)
    @triton.jit
    def add(x, out): tl.atomic_add(out, tl.load(x + tl.program_id(0)))
    def by_atomics(x):
        out = x.new_zeros(1)
        add[(len(x),)](x, out)
        return out
    def without_tail(x):
        out = torch.empty_like(x)
        twice[(4,)](x, out, len(x) - 1, -1)
        return out
    def total(x): return x.sum(0, keepdim=True)
    """
    cells = {
        "spared": ("third_is_wrong", [0, -1], "passed"),
        "chosen": ("third_is_wrong", {"cta_ids": [2]}, "failed"),
        "in both": ("third_is_wrong", {"cta_ids": [1, 2], "cluster_ids": [0, 1]}, "passed"),
        "all blocks": ("without_tail", [0, 1, 2, -1], "failed"),
        "beyond": ("double", [99], "not_tested"),
        "copied": ("then_halved", [0], "not_tested"),
        "which": ("in_two_steps", [0], "error"),
        "second": ("in_two_steps", {"1": [0]}, "passed"),
        "from left out": ("in_two_steps", {"0": [0], "1": [1]}, "not_tested"),
    }
    keys = VECTORS | {"dims": {"n": [29, 30]}, "layouts": "reused"}
    entries = [op(name, module=f"ops:{code}", subset=subset, **keys) for name, (code, subset, _) in cells.items()]
    atomics = op("by_atomics", reference="ops:total", subset=[0], **keys)
    outcome = run(KERNELS + ops, *entries, atomics, env=current_torch)
    wanted = {name: status for name, (_, _, status) in cells.items()}
    assert outcome.statuses == wanted | {"by_atomics": "not_tested"}, outcome
    assert 16 <= outcome.cell("chosen")["failure"]["mismatch"]["index"][0] < 24


TRITON_ARTIFACTS = """
import json, triton, triton.language as tl
from triton.backends.compiler import GPUTarget
from fleet_runner.triton_artifacts import describe

@triton.jit
def sqrt(p): tl.store(p, tl.sqrt(tl.load(p)))
@triton.jit
def unusual_name(p): tl.store(p, tl.sin(tl.load(p)))
@triton.jit
def hoard(p):
    at = tl.arange(0, 8192)
    values = tl.load(p + at)
    tl.store(p + at, values / tl.sum(values))

described = []
for function, options in ((sqrt, {}), (unusual_name, {}), (hoard, {"maxnreg": 24})):
    source = triton.compiler.ASTSource(function, {"p": "*fp32"})
    kernel = triton.compile(source, target=GPUTarget("cuda", 90, 32), options=options)
    kernel.n_regs, kernel.n_spills = 24, 8  # Only a card tells these.
    described.append(describe(kernel, ["sqrt.approx", "unusual_name", "artifacts.py"]))
print(json.dumps(described))
"""


def test_tritons_assembly_is_read_without_names_and_a_table_is_no_spill(current_torch, tmp_path):
    (tmp_path / "artifacts.py").write_text(TRITON_ARTIFACTS)
    variables = os.environ | {
        "PYTHONPATH": str(REPOSITORY / "agent/python"),
        "TRITON_CACHE_DIR": str(tmp_path / "cache"),
    }
    command = [os.environ["FLEET_TEST_TORCH_PYTHON"], "-B", tmp_path / "artifacts.py"]
    root, sine, hoard = json.loads(subprocess.check_output(command, env=variables))
    assert (root["assembly"], sine["assembly"]) == ("sqrt.approx", "")
    assert (sine["resources"]["spills"], hoard["resources"]["spills"] > 0) == (0, True)
