"""The `auto` tolerance on real references: what it allows, what it catches, and how it says so."""

import os
import sys

import pytest

from tests.support.configs import op

ALL = {"values": None, "layouts": None}
ROWS = {"inputs": {"x": ["m", "n"]}, "dims": {"m": [5], "n": [200]}, **ALL}
PRODUCT = {"inputs": {"a": ["m", "k"], "b": ["k", "n"]}, "dims": {"m": [9], "k": [512], "n": [12]}, **ALL}
TORCH = {"frameworks": "pytorch"}
# The steps of a reference are taken apart by PyTorch's own decompositions, which differ between its versions.
PYTHONS = list(filter(None, [sys.executable, os.environ.get("FLEET_TEST_TORCH_PYTHON")]))


def failing_kinds(outcome):
    """By op, the last part of the id of its failing case, or None."""
    assert set(outcome.statuses.values()) <= {"passed", "failed"}, outcome
    return {each["op"]: each["failure"] and each["failure"]["case_id"].split(":")[-1] for each in outcome.json["cells"]}


@pytest.mark.parametrize("python", PYTHONS, ids=["system", "current"][: len(PYTHONS)])
def test_half_precision_may_round_at_each_step_but_lose_no_more(run, python):
    ops = """
        import torch
        def reference(x): return torch.nn.functional.silu(x)
        def eager(x): return x / (1 + (-x).float().exp().to(x.dtype))
        def once(x): return reference(x.float()).to(x.dtype)
        def loses_bits(x): return reference(x.float()).bfloat16().to(x.dtype)
        def biased(x): return (reference(x.float()) * 1.004).to(x.dtype)
    """
    wanted = {"eager": "passed", "once": "passed", "loses_bits": "failed", "biased": "failed"}
    outcome = run(ops, *(op(name, **ROWS, **TORCH, dtypes="float16") for name in wanted), env={"FLEET_PYTHON": python})
    assert outcome.statuses == wanted, outcome
    assert "rounding each step moves the reference" in outcome.cell("biased")["failure"]["mismatch"]["allowance"]


def test_fast_math_is_allowed_where_the_hardware_has_nothing_better(run):
    ops = """
        import numpy as np
        def tanh(x): return np.tanh(x)
        def by_sigmoid(x): return 2 / (1 + np.exp(-2 * x)) - 1
        def expm1(x): return np.expm1(x)
        def by_exp(x): return np.exp(x) - 1
    """
    outcome = run(ops, op("by_sigmoid", reference="ops:tanh", **ROWS), op("by_exp", reference="ops:expm1", **ROWS))
    assert failing_kinds(outcome) == {"by_sigmoid": None, "by_exp": "tiny"}


def test_a_sum_of_few_values_may_err_to_one_side(run):
    ops = """
        def reference(x): return x.var(1)
        def one_by_one(x): return ((x - x.mean(1, keepdims=True)) ** 2).cumsum(1)[:, -1] / x.shape[1]
    """
    outcome = run(ops, op("one_by_one", **ROWS | {"dims": {"m": [64], "n": [16384]}, "values": ["ties"]}))
    assert outcome.code == 0, outcome


def test_a_reference_whose_steps_cannot_be_seen_has_its_inputs_rounded(run):
    ops = """
        import numpy as np
        def reference(x): return np.asarray(x).sum(1)
        def one_by_one(x): return x.cumsum(1)[:, -1]
        def scaled(x): return one_by_one(x) * np.float32(1.0001)
    """
    outcome = run(ops, *(op(name, **ROWS | {"dims": {"m": [5], "n": [4000]}}) for name in ("one_by_one", "scaled")))
    assert outcome.statuses == {"one_by_one": "passed", "scaled": "failed"}, outcome
    assert "rounding its inputs" in outcome.cell("scaled")["failure"]["mismatch"]["allowance"]


def test_a_jax_references_steps_are_seen(run):
    if not (python := os.environ.get("FLEET_TEST_FRAMEWORKS_PYTHON")):
        pytest.skip("FLEET_TEST_FRAMEWORKS_PYTHON is not set")
    ops = """
        import jax.numpy as jnp
        def reference(x): return x * jnp.cos(1.1 * jnp.arange(x.shape[1], dtype=x.dtype))
        def float32_angles(x): return reference(x.astype("float32")).astype(x.dtype)
        def loses_bits(x): return float32_angles(x).astype("bfloat16").astype(x.dtype)
    """
    keys = ROWS | {"frameworks": "jax", "values": ["normal"]}
    entries = op("float32_angles", **keys), op("loses_bits", **keys, dtypes="float16")
    outcome = run(ops, *entries, env={"FLEET_PYTHON": python})
    assert outcome.statuses == {"float32_angles": "passed", "loses_bits": "failed"}, outcome


@pytest.mark.parametrize("python", PYTHONS, ids=["system", "current"][: len(PYTHONS)])
def test_flash_attention_passes_however_the_reference_spells_its_softmax(run, python):
    ops = """
        import torch
        def fused(q, k, v): return (q @ k.T).softmax(1) @ v
        def in_steps(q, k, v):
            scores = q @ k.T
            powers = (scores - scores.amax(1, keepdim=True)).exp()
            return powers / powers.sum(1, keepdim=True) @ v
        class Flash(torch.autograd.Function):
            @staticmethod
            def forward(context, q, k, v):
                total = (q.float() @ k.float().T).logsumexp(1, keepdim=True)
                out = ((q.float() @ k.float().T - total).exp() @ v.float()).to(q.dtype)
                context.save_for_backward(q, k, v, out, total)
                return out
            @staticmethod
            def backward(context, given):
                q, k, v, out, total, g = (each.float() for each in (*context.saved_tensors, given))
                p = (q @ k.T - total).exp()
                s = p * (g @ v.T - (g * out).sum(1, keepdim=True))
                return tuple(each.to(given.dtype) for each in (s @ k, s.T @ q, p.T @ g))
        def flash(q, k, v): return Flash.apply(q, k, v)
    """
    inputs = {"q": [6, 16], "k": ["s", 16], "v": ["s", 16]}
    keys = {"inputs": inputs, "dims": {"s": [1, 20]}, "values": None, "gradients": True, **TORCH}
    entries = [
        op(name, module="ops:flash", reference=f"ops:{name}", dtypes=["float32", "bfloat16"], **keys)
        for name in ("fused", "in_steps")
    ]
    outcome = run(ops, *entries, env={"FLEET_PYTHON": python})
    assert outcome.code == 0, outcome


def test_a_formula_that_overflows_fails_though_the_reference_shares_it(run):
    ops = """
        import numpy as np
        def reference(x): return np.exp(x) / np.exp(x).sum(1, keepdims=True)
        def naive(x): return reference(x)
    """
    assert failing_kinds(run(ops, op("naive", **ROWS))) == {"naive": "clustered"}


@pytest.mark.parametrize("framework", ["numpy", "pytorch"])
def test_a_decision_on_exact_values_has_one_answer(run, framework):
    ops = f"""
        import {"torch" if framework == "pytorch" else "numpy"} as xp
        def step(x): return xp.where(x > 0, 1.0, 0.0)
        def step_from_zero(x): return xp.where(x >= 0, 1.0, 0.0)
        def quarter(x): return (xp.asarray(x, dtype=xp.float64) / 4).round()
        def quarter_half_up(x): return (x + 2) >> 2
    """
    keys = ROWS | {"frameworks": framework}
    entries = [op("step_from_zero", reference="ops:step", **keys)]
    outcome = run(ops, *entries, op("quarter_half_up", reference="ops:quarter", dtypes="int32", **keys))
    assert outcome.statuses == {"step_from_zero": "failed", "quarter_half_up": "failed"}, outcome


@pytest.mark.parametrize("framework", ["numpy", "pytorch"])
def test_counts_may_follow_any_way_to_break_ties(run, framework):
    ops = f"""
        import {"torch" if framework == "pytorch" else "numpy"} as xp
        def reference(x): return xp.bincount(x.argmax(1), minlength=200)
        def from_middle(x): return xp.roll(reference(xp.roll(x, 77, 1)), -77)
        def without_last_row(x): return reference(x[:-1])
    """
    outcome = run(ops, *(op(name, **ROWS, frameworks=framework) for name in ("from_middle", "without_last_row")))
    assert outcome.statuses == {"from_middle": "passed", "without_last_row": "failed"}, outcome


def test_masks_and_tables_are_not_rounded_to_half_precision(run):
    ops = """
        import torch
        def reference(x, mask, turn=1):
            angles = turn * torch.arange(x.shape[1]).double()
            return (x.double() * angles.cos() + (1 - mask.double()) * -1e4).softmax(1).to(x.dtype)
        def sound(x, mask): return reference(x, mask)
        def wrong(x, mask): return reference(x, mask, 1.002)
    """
    inputs = {"x": [200, 200], "mask": {"shape": [200, 200], "fill": "causal"}}
    outcome = run(ops, *(op(name, **TORCH, inputs=inputs, dims=None, dtypes="bfloat16") for name in ("sound", "wrong")))
    assert outcome.statuses == {"sound": "passed", "wrong": "failed"}, outcome


def test_lower_precision_is_named_and_allowed_only_as_declared(run):
    ops = """
        import numpy as np
        def cut(x, bits): return (np.ascontiguousarray(x).view(np.int32) >> bits << bits).view(np.float32)
        def tf32(a, b): return cut(a, 13) @ cut(b, 13)
        def bfloat16(a, b): return cut(a, 16) @ cut(b, 16)
        def scaled(a, b): return a @ b * np.float16(1.006)
        def in_half(a, b):
            total = np.zeros((len(a), b.shape[1]), a.dtype)
            for k in range(0, len(b), 4):
                total = (total + a[:, k : k + 4].astype("f4") @ b[k : k + 4].astype("f4")).astype(a.dtype)
            return total
        def reference(a, b): return a @ b
    """
    cells = {
        "tf32": ("tf32", "float32", None),
        "tf32 meant": ("tf32", "float32", "tf32"),
        "tf32 as the other": ("tf32", "float32", "half_accumulation"),
        "worse": ("bfloat16", "float32", None),
        "worse than meant": ("bfloat16", "float32", "tf32"),
        "half": ("in_half", "float16", None),
        "scaled": ("scaled", "float16", None),
        "half meant": ("in_half", "float16", "half_accumulation"),
    }
    entries = [
        op(name, module=f"ops:{function}", dtypes=dtype, precision=precision, **PRODUCT)
        for name, (function, dtype, precision) in cells.items()
    ]
    outcome = run(ops, *entries)
    assert [name for name, status in outcome.statuses.items() if status == "passed"] == ["tf32 meant", "half meant"]
    assert 'those of TF32; if that is meant, write precision = "tf32"' in outcome.cell("tf32")["reason"]
    assert "those of a half-precision accumulator" in outcome.cell("half")["reason"]
    assert "precision" not in outcome.cell("worse")["reason"] + outcome.cell("scaled")["reason"]


def test_each_new_kind_of_values_finds_its_fault_and_spares_the_twin(run):
    ops = """
        import numpy as np
        def scaled(x, floor=1e-12): return x / np.abs(x).max(1, keepdims=True).clip(floor)
        def capped(x): return np.tanh(x / 50)
        def top(x, y, start=-np.inf): return (x @ y.T).max(1, initial=start)
        def weighed(x, y): return x * y
        def ok_holes(x): return scaled(x)
        def bad_holes(x): return scaled(x, 0 if x.any() else 1)
        def ok_large(x): return capped(x)
        def bad_large(x): return np.sinh(x / 50) / np.cosh(x / 50)
        def ok_opposite(x, y): return top(x, y)
        def bad_opposite(x, y): return top(x, y, -1e6 if abs(x).max() < 300 else -np.inf)
        def ok_zeros(x, y): return weighed(x, y)
        def bad_zeros(x, y): return x * y / y.max() * y.max() if x.any() and y.all() == y.any() else x * y
    """
    references = {"holes": "scaled", "large": "capped", "opposite": "top", "zeros": "weighed"}
    pair = {"inputs": {"x": ["m", "n"], "y": ["m", "n"]}}
    entries = [
        op(f"{twin}_{kind}", reference=f"ops:{name}", **ROWS | (pair if kind in ("opposite", "zeros") else {}))
        for kind, name in references.items()
        for twin in ("ok", "bad")
    ]
    wanted = {f"ok_{kind}": None for kind in references} | {f"bad_{kind}": kind for kind in references}
    assert failing_kinds(run(ops, *entries)) == wanted | {"bad_zeros": "zeros@y"}


@pytest.mark.parametrize("framework", ["numpy", "pytorch"])
def test_what_the_reference_never_uses_holds_nan(run, framework):
    ops = f"""
        import {"torch" if framework == "pytorch" else "numpy"} as xp
        def reference(cache, lengths): return xp.stack([row[:length].sum(0) for row, length in zip(cache, lengths)])
        def live(lengths, tile=1): return (xp.arange(40) < (lengths[:, None] + tile - 1) // tile * tile)[..., None]
        def selects(cache, lengths): return xp.where(live(lengths), cache, xp.zeros_like(cache)).sum(1)
        def masks_its_last_tile(cache, lengths):
            return (xp.where(live(lengths, 4), cache, xp.zeros_like(cache)) * live(lengths)).sum(1)
    """
    inputs = {"cache": [4, 40, 8], "lengths": {"shape": [4], "dtype": "int32", "range": [1, 30]}}
    keys = {"frameworks": framework, "inputs": inputs, "dims": None, "values": None}
    outcome = run(ops, op("selects", **keys), op("masks_its_last_tile", **keys))
    assert failing_kinds(outcome) == {"selects": None, "masks_its_last_tile": "unused"}


@pytest.mark.parametrize("framework", ["numpy", "pytorch"])
def test_a_buffer_that_gets_new_contents_must_be_read_again(run, framework):
    ops = """
        latest = [None, None]
        def remembers(x):
            if latest[0] is not x: latest[:] = x, 2 * x
            return latest[1]
        def reads(x): return 2 * x
        def reference(x): return x + x
    """
    outcome = run(ops, *(op(name, **ROWS, frameworks=framework) for name in ("remembers", "reads")))
    assert failing_kinds(outcome) == {"remembers": "reused", "reads": None}


@pytest.mark.parametrize(
    ("framework", "reference"),
    [
        ("numpy", "np.argsort(-x, 1)[:, :2], x.max(1)"),
        ("pytorch", "x.topk(2)[1], x.amax(1)"),
        ("numpy", "np.argsort(-np.asarray(x), 1)[:, :2], np.asarray(x).max(1)"),
    ],
    ids=["numpy", "pytorch", "unseen"],
)
def test_a_tie_allows_any_of_its_indices_but_no_losers_and_none_twice(run, framework, reference):
    ops = f"""
        import numpy as np
        def last_wins(x):
            x = np.asarray(x)
            return x.shape[1] - 1 - np.argsort(-x[:, ::-1], 1, kind="stable")[:, :2], x.max(1)
        def twice(x):
            x = np.asarray(x)
            return (x[:, None, :] == -np.sort(-x, 1)[:, :2, None]).argmax(2), x.max(1)
        def loser(x):
            x, (chosen, top) = np.asarray(x), last_wins(x)
            is_tied = (np.take_along_axis(x, chosen, 1)[:, 1] == top) & (x.min(1) < top)
            chosen[:, 1] = np.where(is_tied, x.argmin(1), chosen[:, 1])
            return chosen, top
        def reference(x): return {reference}
    """
    wanted = {"last_wins": "passed", "twice": "failed", "loser": "failed"}
    keys = ROWS | {"values": ["ties", "constant"], "frameworks": framework}
    outcome = run(ops, *(op(name, **keys) for name in wanted))
    assert outcome.statuses == wanted, outcome


def test_the_gradient_of_a_tie_may_go_to_any_of_its_keys(run):
    ops = """
        import torch
        def reference(x): return x.max(1)[0]
        def from_middle(x): return x.roll(x.shape[1] // 2, 1).max(1)[0]
        def to_neighbour(x):
            beside = x.roll(1, 1).gather(1, x.argmax(1, True))[:, 0]
            return reference(x).detach() + (beside - beside.detach())
    """
    outcome = run(ops, *(op(name, **ROWS, **TORCH, gradients=True) for name in ("from_middle", "to_neighbour")))
    assert outcome.statuses == {"from_middle": "passed", "to_neighbour": "failed"}, outcome
    assert outcome.cell("to_neighbour")["failure"]["mismatch"]["output"] == "grad.x"


def test_a_gradient_may_take_either_side_of_a_kink(run):
    ops = """
        def one_hot(x): return {"x": (x == x.amax(1, keepdim=True)) * 1.0}
        def reference(x): return x.abs()
        def from_below(x): return x.where(x > 0, -x)
        def steep(x): return x.where(x != 0, 2 * x)
    """
    keys = {**ROWS, **TORCH, "gradients": True, "make_inputs": "ops:one_hot"}
    outcome = run(ops, op("from_below", **keys), op("steep", **keys))
    assert outcome.statuses == {"from_below": "passed", "steep": "failed"}, outcome


def test_indices_are_not_judged_where_the_reference_has_underflowed(run):
    ops = """
        def reference(x): return x.softmax(-1).topk(4)[1]
        def by_logits(x): return x.topk(4)[1]
    """
    assert run(ops, op("by_logits", **ROWS, **TORCH)).code == 0


def test_a_gradient_is_judged_on_all_values_and_the_incoming_one_is_left_alone(run):
    ops = """
        import torch
        def squaring(backward):
            def forward(context, x):
                context.x = x.detach()
                return x * x
            steps = {"forward": forward, "backward": lambda context, given: backward(context.x, given)}
            return type("Square", (torch.autograd.Function,), {k: staticmethod(v) for k, v in steps.items()}).apply
        def clamps(x): return squaring(lambda x, given: 2 * given * x.clamp(-20, 20))(x)
        def overwrites(x): return squaring(lambda x, given: given.mul_(2 * x))(x)
        def reference(x): return x.square()
    """
    keys = {**ROWS, **TORCH, "gradients": True}
    meant = op("meant", module="ops:overwrites", **keys | {"inputs": {"x": {"shape": ["m", "n"], "in_place": True}}})
    outcome = run(ops, op("clamps", **keys), op("overwrites", **keys), meant)
    assert outcome.statuses == {"clamps": "failed", "overwrites": "failed", "meant": "passed"}, outcome
    assert "changed the gradient that its backward pass was given" in outcome.cell("overwrites")["reason"]


def test_a_given_tolerance_is_neither_widened_nor_narrowed_on_plain_cases(run):
    ops = "def off(x): return 2 * x + 0.01\ndef reference(x): return x + x"
    entries = [
        op(str(atol), module="ops:off", dims={"n": [500]}, tolerances={"float32": atol}) for atol in (0.009, 0.011)
    ]
    outcome = run(ops, *entries)
    assert outcome.statuses == {"0.009": "failed", "0.011": "passed"}, outcome
    assert outcome.cell("0.009")["failure"]["mismatch"]["allowance"] == ""


def test_freed_blocks_that_the_c_library_keeps_are_no_leak(run):
    ops = """
        import ctypes, itertools
        libc = ctypes.CDLL(None)
        libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
        sizes = range(1032, 24, -16)
        taken = [libc.malloc(size) for size in sizes for _ in range(16)]
        turns = itertools.cycle(sizes)
        def reference(x): return x + x
        def frees(x):
            for block in map(libc.malloc, [next(turns)] * 7): taken.append(block)
            for _ in range(7): libc.free(taken.pop())
            return 2 * x
        def keeps(x):
            libc.malloc(300)
            return 2 * x
    """
    outcome = run(ops, *(op(name, dims={"n": [5]}) for name in ("frees", "keeps")))
    assert outcome.statuses == {"frees": "passed", "keeps": "failed"}, outcome
    assert outcome.cell("keeps")["findings"][0]["kind"] == "leak"


def test_a_bounded_cache_is_no_leak_and_a_leak_in_some_calls_is_one(run):
    ops = """
        import collections, itertools, numpy as np
        recent, kept, calls = collections.deque(maxlen=1024), [], itertools.count()
        def reference(x): return x + x
        def caches(x):
            recent.append(np.ones(512))
            return 2 * x
        def leaks(x):
            kept.extend([np.ones(4096)] if next(calls) % 4 == 3 else [])
            return 2 * x
        def keeps_copies(x):
            kept.extend([] if x.flags.c_contiguous else [x.copy()])
            return 2 * x
    """
    outcome = run(ops, *(op(name, dims={"n": [8192]}, **ALL) for name in ("caches", "leaks", "keeps_copies")))
    assert outcome.statuses == {"caches": "passed", "leaks": "failed", "keeps_copies": "failed"}, outcome
    assert {outcome.cell(name)["findings"][0]["kind"] for name in ("leaks", "keeps_copies")} == {"leak"}
