"""Which exceptions only turn a case down."""

import pytest

from tests.support.configs import CPU_ONLY, DOUBLE, op

ROWS = {"inputs": {"x": ["m", "n"]}, "dims": None, "values": None, "layouts": None}


def test_an_exception_on_a_plain_case_or_on_other_values_fails(run):
    ops = """
        def few_columns(x): assert x.shape[1] <= 8; return 2 * x
        def small_values(x): assert abs(x).max(initial=0) < 50; return 2 * x
        def usual_sizes(x): assert 0 < min(x.shape) and max(x.shape) < 4000; return 2 * x
        def reference(x): return x + x
    """
    wanted = {"few_columns": "failed", "small_values": "failed", "usual_sizes": "passed"}
    outcome = run(ops, *(op(name, **ROWS) for name in wanted))
    assert outcome.statuses == wanted, outcome
    assert "dims" not in outcome.cell("small_values")["reason"]
    assert outcome.cell("usual_sizes")["refused_cases"] == 6


@pytest.mark.parametrize("framework", ["numpy", "pytorch"])
def test_a_layout_may_be_refused_only_before_any_work_and_not_by_the_device(run, framework):
    ops = """
        import numpy as np
        def is_dense(x): return np.asarray(x).flags.c_contiguous
        def first(x):
            assert (x == x).all() and is_dense(x)
            return 2 * x
        def last(x):
            out = 2 * x
            assert is_dense(x)
            return out
        def device(x):
            if not is_dense(x): raise RuntimeError("CUDA error: misaligned address")
            return 2 * x
        def reference(x): return x + x
    """
    wanted = {"first": "passed", "last": "failed", "device": "failed"}
    outcome = run(ops, *(op(name, **ROWS, frameworks=framework) for name in wanted))
    assert outcome.statuses == wanted, outcome
    assert "it had begun its work" in outcome.cell("last")["reason"]


def test_a_kernel_that_pytorch_does_not_launch_counts_as_work(run):
    ops = """
        import ctypes, torch
        def launches(x):
            out, dense = torch.empty(x.shape), x.contiguous()
            ctypes.memmove(out.data_ptr(), dense.data_ptr(), 4 * x.numel())
            assert x.is_contiguous()
            return out
        def allocates(x):
            out, dense = torch.empty(x.shape), x.contiguous()
            assert x.is_contiguous()
            return out.copy_(dense)
        def reference(x): return x * 1
    """
    outcome = run(ops, *(op(name, **ROWS, frameworks="pytorch") for name in ("launches", "allocates")))
    assert outcome.statuses == {"launches": "failed", "allocates": "passed"}, outcome


def test_a_size_that_is_turned_down_gets_the_dims_line_that_passes(run):
    ops = DOUBLE + "def tiled(x): assert x.shape[1] % 32 == 0 and len(x) <= 128; return 2 * x"
    reason = run(ops, op("tiled", **ROWS)).cell("tiled")["reason"]
    line = reason.partition("write ")[2]
    assert line == "dims = { m = { max = 128 }, n = { multiple_of = 32 } }", reason
    assert run(ops, op("tiled", **ROWS) + line).code == 0


def test_a_script_meets_empty_and_long_sizes_and_may_refuse_them(fleetctl, project):
    script = """
        import base64, json, sys, numpy as np
        x = json.load(sys.stdin)["inputs"]["x"]
        values = 2 * np.frombuffer(base64.b64decode(x["data"]), x["dtype"])
        {}
        print(json.dumps(x | {{"data": base64.b64encode(values).decode()}}))
    """
    scripts = {"refuses": "assert len(values) <= 4097", "wrong": "values[4097:] = 0"}
    config = "".join(op(name, module=None, op_script=f"{name}.py", dims=None) for name in scripts)
    files = {f"{name}.py": script.format(line) for name, line in scripts.items()}
    outcome = fleetctl("run", project({"fleet.toml": CPU_ONLY + config, "ops.py": DOUBLE, **files}), "--json")
    assert outcome.statuses == {"refuses": "passed", "wrong": "failed"}, outcome
    assert outcome.cell("refuses")["refused_cases"] == 1
