"""With no tolerance given, on an NVIDIA GPU. scripts/gpu-check runs these."""

import os
from pathlib import Path

import pytest

from tests.e2e.faults import catalogue
from tests.support.configs import op
from tests.support.programs import REPOSITORY

ON_GPU = '[matrix]\narchs = ["native"]\n'
TRITON_OPS = Path(__file__).with_name("faulty") / "catalogue_ops.py"
INDEXED = """
import torch, triton, triton.language as tl

@triton.jit
def _double(x, out, count, index: tl.constexpr):
    at = tl.program_id(0).to(index) * 1024 + tl.arange(0, 1024)
    inside = (at >= 0) & (at < count)
    tl.store(out + at, 2 * tl.load(x + at, inside), inside)

def launch(x, index):
    out = torch.zeros_like(x)
    _double[(triton.cdiv(x.numel(), 1024),)](x, out, x.numel(), index)
    return out

def narrow_index(x): return launch(x, tl.int32)
def wide_index(x): return launch(x, tl.int64)
def reference(x): return x + x
"""
STREAMS = """
import torch

def on_callers_stream(x): return 2 * x
def on_default_stream(x):
    with torch.cuda.stream(torch.cuda.default_stream()): return 2 * x
def joins_its_own(x):
    callers, own = torch.cuda.current_stream(), torch.cuda.Stream()
    own.wait_stream(callers)
    with torch.cuda.stream(own): out = 2 * x
    callers.wait_stream(own)
    return out
def reference(x): return x + x
"""
LAUNCHES = (
    INDEXED
    + """
def checks_first(x):
    assert x.is_contiguous()
    return launch(x, tl.int64)
def checks_last(x):
    out = launch(x.contiguous(), tl.int64)
    assert x.is_contiguous()
    return out
"""
)


def test_an_op_must_work_on_its_callers_stream(fleetctl, project):
    wanted = {"on_callers_stream": "passed", "on_default_stream": "failed", "joins_its_own": "passed"}
    config = ON_GPU + "".join(op(name, frameworks="pytorch", layouts=None) for name in wanted)
    outcome = fleetctl("run", project({"fleet.toml": config, "ops.py": STREAMS}), "--json")
    assert outcome.statuses == wanted, outcome
    assert outcome.cell("on_default_stream")["failure"]["case_id"].endswith(":side_stream")


def test_an_exception_after_a_triton_launch_is_no_refusal(fleetctl, project):
    wanted = {"checks_first": "passed", "checks_last": "failed"}
    config = ON_GPU + "".join(op(name, frameworks="pytorch", layouts=None) for name in wanted)
    outcome = fleetctl("run", project({"fleet.toml": config, "ops.py": LAUNCHES}), "--json")
    assert outcome.statuses == wanted, outcome


def test_every_fault_is_caught_and_no_twin_fails_over_20_seeds(fleetctl, project):
    folder = catalogue.write_project(project, TRITON_OPS, ON_GPU, frameworks="pytorch", reference_framework="numpy")
    cells = fleetctl.finish(fleetctl.start("run", folder, "--json"), patience=900).json["cells"]
    assert len(cells) >= 2 * 20 * len(catalogue.FAULTS)
    assert catalogue.find_wrong_verdicts(cells) == []


def test_pytorchs_own_ops_pass_in_every_layout_and_kind_of_value(fleetctl):
    outcome = fleetctl("run", REPOSITORY / "tests/benchmarks/matrix", "--json")
    assert outcome.code == 0, outcome


def test_a_half_precision_matmul_of_8192_terms_passes(fleetctl, project):
    keys = {"inputs": {"a": [128, 8192], "b": [8192, 128]}, "dims": None, "values": None, "layouts": None}
    config = ON_GPU + op("matmul", frameworks="pytorch", dtypes=["float16"], **keys)
    ops = "def matmul(a, b): return a @ b\ndef reference(a, b): return a.mm(b)"
    outcome = fleetctl("run", project({"fleet.toml": config, "ops.py": ops}), "--json")
    assert outcome.code == 0, outcome


@pytest.mark.skipif(
    os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 100e9, reason="it needs 100 GB of memory"
)
@pytest.mark.parametrize(("name", "status"), [("narrow_index", "failed"), ("wide_index", "passed")])
def test_a_32_bit_index_shows_past_two_billion_elements(fleetctl, project, name, status):
    config = ON_GPU + op(name, frameworks="pytorch", dtypes=["float16"], huge=True)
    folder = project({"fleet.toml": config, "ops.py": INDEXED})
    outcome = fleetctl.finish(fleetctl.start("run", folder, "--json"), patience=900)
    assert outcome.cell()["status"] == status, outcome
    assert status == "passed" or int(outcome.cell()["failure"]["case_id"].partition("n=")[2]) > 2**31, outcome
