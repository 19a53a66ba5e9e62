"""Which cases an op meets, what it may refuse, and what is checked besides its values."""

import os

import pytest

from tests.support.configs import DOUBLE, IN_PLACE, op

ROWS = {"inputs": {"x": ["m", "n"]}, "dims": {"m": [5], "n": [7]}}
FRAMEWORKS_PYTHON = os.environ.get("FLEET_TEST_FRAMEWORKS_PYTHON")


def printed_by(fleetctl, name):
    (attempt,) = fleetctl("logs", "--op", name, "--json").json["attempts"]
    return attempt["log"].splitlines()


def test_each_layout_reaches_numpy_and_pytorch(run, fleetctl):
    ops = """
        def in_numpy(x):
            print(tuple(each // 4 for each in x.strides), x.ctypes.data % 16 != 0)
            return 2 * x
        def in_torch(x):
            print(x.stride(), x.data_ptr() % 16 != 0)
            return 2 * x
        def reference(x): return x + x
    """
    keys = {"inputs": {"x": [3, 4, 5, 6]}, "dims": None, "layouts": None}
    assert run(ops, op("in_numpy", **keys), op("in_torch", frameworks="pytorch", **keys)).code == 0
    for name in ("in_numpy", "in_torch"):
        assert set(printed_by(fleetctl, name)) == {
            "(120, 30, 6, 1) False",
            "(120, 30, 6, 1) True",
            "(120, 30, 1, 5) False",
            "(120, 1, 24, 4) False",
            "(240, 60, 12, 1) False",
            "(240, 60, 12, 2) False",
            "(0, 30, 6, 1) False",
        }


def test_what_was_not_promised_may_be_refused_and_is_counted(run):
    ops = """
        def dense(x):
            if not x.flags.c_contiguous: raise ValueError("needs dense rows")
            return 2 * x
        def never(x): raise ValueError("not today")
        def reference(x): return x + x
    """
    outcome = run(
        ops,
        op("dense", **ROWS, layouts=None),
        op("promised", module="ops:dense", **ROWS, layouts=["transposed"]),
        op("never", dims=None, values=None, layouts=None),
    )
    assert outcome.statuses == {"dense": "passed", "promised": "failed", "never": "failed"}, outcome
    assert outcome.cell("dense")["refused_cases"] == 4
    (note,) = outcome.cell("dense")["notes"]
    assert "transposed inputs" in note
    assert "needs dense rows" in note
    assert outcome.cell("promised")["failure"]["case_id"].endswith(":transposed")
    assert "not today" in outcome.cell("never")["reason"]


def test_special_values_come_on_request_and_must_match_by_position(run):
    ops = """
        import numpy as np
        def drops_nan(x): return np.where(x > 0, x, 0)
        def keeps_nan(x): return np.maximum(x, 0)
        def reference(x): return x.clip(0)
    """
    outcome = run(
        ops,
        op("unasked", module="ops:drops_nan", **ROWS, values=None),
        *(op(name, **ROWS, values=["special"]) for name in ("drops_nan", "keeps_nan")),
    )
    assert outcome.statuses == {"unasked": "passed", "drops_nan": "failed", "keeps_nan": "passed"}, outcome
    assert outcome.cell("drops_nan")["failure"]["mismatch"]["expected"].endswith("nan")


def test_no_kind_of_values_only_warns(run):
    ops = """
        import numpy as np
        def absorbs(x): return (x + 1) + (x - 1)
        def skips_small(x): return 2 * x * (np.abs(x).max() > 1e-4)
        def clamps(x): return 2 * x.clip(-150)
        def takes_distinct(x): return 2 * x * (len(np.unique(x)) > 8)
        def reference(x): return x + x
    """
    kinds = {"absorbs": "tiny", "skips_small": "tiny", "clamps": "negative", "takes_distinct": "ties"}
    outcome = run(ops, *(op(name, **ROWS, values=[kind]) for name, kind in kinds.items()))
    assert {cell["op"]: cell["failure"]["case_id"].rpartition(":")[2] for cell in outcome.json["cells"]} == kinds


def test_a_result_may_vary_within_its_tolerance_unless_it_is_to_be_deterministic(run):
    ops = """
        import itertools, numpy as np
        calls = itertools.count()
        def jitters(x): return np.nextafter(2 * x, np.float32([9, -9][next(calls) % 2]))
        def double(x): return 2 * x
        def reference(x): return x + x
    """
    strict = [op(f"strict {name}", module=f"ops:{name}", deterministic=True) for name in ("jitters", "double")]
    outcome = run(ops, op("jitters"), *strict)
    assert outcome.statuses == {"jitters": "passed", "strict jitters": "failed", "strict double": "passed"}, outcome
    assert "two calls differ in output[0]" in outcome.cell("strict jitters")["reason"]


def test_pytorch_outputs_are_poisoned_and_guarded_and_its_inputs_watched(run):
    ops = """
        import ctypes, torch
        def unwritten(x):
            out = torch.empty_like(x)
            out[:-1] = 2 * x[:-1]
            return out
        def overruns(x):
            out = torch.empty_like(x).copy_(2 * x)
            ctypes.memset(out.data_ptr() + 4 * out.numel(), 0, 4)
            return out
        def changes(x): return x.mul_(2)
        def reference(x): return x + x
    """
    in_place = op("meant", module="ops:changes", frameworks="pytorch", inputs=IN_PLACE)
    outcome = run(ops, *(op(name, frameworks="pytorch") for name in ("unwritten", "overruns", "changes")), in_place)
    assert outcome.cell("unwritten")["failure"]["mismatch"]["actual"].endswith("nan")
    assert "wrote past the end of a float32[1]" in outcome.cell("overruns")["reason"]
    assert "changed its input 'x'" in outcome.cell("changes")["reason"]
    assert outcome.cell("meant")["status"] == "passed"


TORCH_GRADIENTS = """
    import torch
    def sound(x): return x.square()
    def halved(x): return x * x.detach()
    def reference(x): return x * x
"""
JAX_GRADIENTS = """
    import jax
    def sound(x): return jax.numpy.square(x)
    def halved(x): return x * jax.lax.stop_gradient(x)
    def reference(x): return x * x
"""


@pytest.mark.parametrize(("framework", "ops"), [("pytorch", TORCH_GRADIENTS), ("jax", JAX_GRADIENTS)], ids=["", "jax"])
def test_gradients_are_compared_on_request(run, framework, ops):
    if framework == "jax" and not FRAMEWORKS_PYTHON:
        pytest.skip("FLEET_TEST_FRAMEWORKS_PYTHON is not set")
    keys = {**ROWS, "frameworks": framework, "values": None, "layouts": None}
    entries = [op(name, gradients=True, **keys) for name in ("sound", "halved")]
    environment = {"FLEET_PYTHON": FRAMEWORKS_PYTHON} if framework == "jax" else {}
    outcome = run(ops, *entries, op("unasked", module="ops:halved", **keys), env=environment)
    assert outcome.statuses == {"sound": "passed", "halved": "failed", "unasked": "passed"}, outcome
    mismatch = outcome.cell("halved")["failure"]["mismatch"]
    assert (mismatch["output"], mismatch["pattern"]) == (
        "grad.x",
        "every wrong value is about 0.5 times the expected one",
    )


def test_a_case_that_failed_runs_first_from_then_on(run, fleetctl):
    ops = DOUBLE + "def remembered(x): print(len(x)); return 2 * x * (len(x) != {})"
    entry = op("remembered", dims={"n": [1, 5, 9]})
    assert run(ops.format(9), entry).code == 1
    assert printed_by(fleetctl, "remembered")[:3] == ["1", "5", "9"]
    assert run(ops.format(0), entry).cell("remembered")["cases"] == 3
    assert printed_by(fleetctl, "remembered")[:4] == ["9", "1", "5", "9"]


def test_a_fused_backward_pass_is_allowed_its_rounding(run):
    ops = """
        import torch
        def softmax(x): return x.float().softmax(-1).to(x.dtype)
        def in_steps(x):
            powers = (x - x.amax(-1, keepdim=True)).exp()
            return powers / powers.sum(-1, keepdim=True)
        def reference(x): return x.softmax(-1)
        def norm(x): return torch.nn.functional.layer_norm(x, x.shape[-1:])
        def norm_in_steps(x): return (x - x.mean(-1, keepdim=True)) / (x.var(-1, False, keepdim=True) + 1e-5).sqrt()
    """
    keys = {**ROWS, "dims": {"m": [1, 9], "n": [1, 2, 3, 130]}, "frameworks": "pytorch", "values": None}
    entries = [op("softmax", dtypes=["bfloat16"], gradients=True, **keys), op("in_steps", gradients=True, **keys)]
    outcome = run(ops, *entries, op("norm", reference="ops:norm_in_steps", gradients=True, **keys))
    assert outcome.code == 0, outcome


def test_a_backward_pass_is_guarded_and_gets_strided_gradients(run):
    ops = """
        import ctypes, torch
        def doubling(backward):
            steps = {"forward": lambda _, x: 2 * x, "backward": lambda _, given: backward(given)}
            return type("Double", (torch.autograd.Function,), {k: staticmethod(v) for k, v in steps.items()}).apply
        def overrun(given):
            out = torch.empty_like(given).copy_(2 * given)
            ctypes.memset(out.data_ptr() + 4 * out.numel(), 0, 4)
            return out
        def overruns(x): return doubling(overrun)(x)
        def ignores_strides(x): return doubling(lambda given: 2 * given.as_strided(given.shape, (7, 1)))(x)
        def reference(x): return x + x
    """
    keys = {**ROWS, "frameworks": "pytorch", "gradients": True, "layouts": None}
    outcome = run(ops, op("overruns", **keys), op("ignores_strides", **keys))
    assert "wrote past the end" in outcome.cell("overruns")["reason"], outcome
    assert outcome.cell("ignores_strides")["failure"]["case_id"].endswith(":transposed"), outcome


def test_a_misspelt_name_is_no_refusal(run):
    ops = DOUBLE + "def misspelt(x): return 2 * (x if x.flags.c_contiguous else x.contigous())"
    cell = run(ops, op("misspelt", **ROWS, layouts=None)).cell("misspelt")
    assert (cell["status"], "AttributeError" in cell["reason"]) == ("failed", True)


def test_a_slow_first_call_costs_no_variations_and_no_repeats(run):
    ops = """
        import functools, itertools, time
        compile_once = functools.cache(lambda name: time.sleep(3.1))
        calls = itertools.count()
        def compiles(x): compile_once("compiles"); return 2 * x
        def varies(x): compile_once("varies"); return 2 * x + next(calls)
        def double(x): return 2 * x
        def reference(x): return x + x
    """
    varied = [op(name, **ROWS, values=None, layouts=None) for name in ("compiles", "double")]
    outcome = run(ops, *varied, op("varies", **ROWS))
    assert outcome.cell("compiles")["cases"] == outcome.cell("double")["cases"] > 10
    assert "differs from call to call" in outcome.cell("varies")["reason"]


def test_a_maximum_that_starts_from_zero_is_caught(run):
    ops = """
        import numpy as np
        def softmax(x, start=-np.inf):
            powers = np.exp(x - x.max(1, keepdims=True, initial=start))
            return powers / powers.sum(1, keepdims=True)
        def from_zero(x): return softmax(x, 0)
        def reference(x): return np.exp(x - np.logaddexp.reduce(x, 1, keepdims=True))
    """
    outcome = run(ops, *(op(name, **ROWS, values=None) for name in ("softmax", "from_zero")))
    assert outcome.statuses == {"softmax": "passed", "from_zero": "failed"}, outcome
    assert outcome.cell("from_zero")["failure"]["case_id"].endswith(":negative")


def test_a_tie_excuses_another_index_but_not_any_number(run):
    ops = """
        import numpy as np
        def last(x): return x.shape[1] - 1 - x[:, ::-1].argmax(1)
        def adds_them(x): return ((x == x.max(1, keepdims=True)) * np.arange(x.shape[1])).sum(1)
        def reference(x): return x.argmax(1)
    """
    outcome = run(ops, *(op(name, **ROWS, values=["ties", "constant"]) for name in ("last", "adds_them")))
    assert outcome.statuses == {"last": "passed", "adds_them": "failed"}, outcome
