"""Outputs that may rightly differ from the reference's: in their order, under a user's check, and at random."""

from tests.support.configs import ALL_CASES, op

ROWS = {"frameworks": "pytorch", "inputs": {"x": ["m", "n"]}, "dims": {"m": [6], "n": [40]}, **ALL_CASES}
TOP = """
    import torch
    def reference(x): return x.topk(5)
    def backwards(x): return tuple(each.flip(1) for each in x.topk(5))
    def from_middle(x):
        values, places = x.roll(17, 1).topk(5, sorted=False)
        return values, (places - 17) % x.shape[1]
    def mispaired(x): return x.topk(5)[0], backwards(x)[1]
    def sixth(x): return tuple(each[:, [5, 0, 1, 2, 3]] for each in x.topk(6))
"""


def test_an_unordered_output_may_come_in_any_order_but_its_pairs_stay_together(run):
    ops = """
    def twice(x):
        values = backwards(x)[0]
        return values, (x[:, None] == values[..., None]).byte().argmax(2)
    def unsorted(x): return x.topk(5, sorted=False)
    def pairs(x): return (x > 0).nonzero()
    def pairs_by_column(x): return (x.T > 0).nonzero().flip(1)
    """
    wanted = {
        "backwards": "passed",
        "from_middle": "passed",
        "mispaired": "failed",
        "sixth": "failed",
        "twice": "failed",
    }
    entries = [op(name, **ROWS, unordered=True) for name in wanted]
    entries += [
        op("undeclared", module="ops:backwards", **ROWS),
        op("unknown", module="ops:sixth", **ROWS, unordered="y"),
    ]
    entries += [op("both", module="ops:from_middle", reference="ops:unsorted", **ROWS, unordered=[0, 1])]
    entries += [op("pairs_by_column", reference="ops:pairs", **ROWS, unordered={"axis": 0})]
    others = {"undeclared": "failed", "unknown": "error", "both": "passed", "pairs_by_column": "passed"}
    outcome = run(TOP + ops, *entries)
    assert outcome.statuses == wanted | others, outcome


def test_a_check_replaces_the_comparison_and_is_tested_itself(run):
    ops = """
    def same_values(actual, expected, inputs):
        assert torch.equal(actual[0].sort().values, expected[0].sort().values), "other values"
        assert torch.equal(inputs["x"].gather(1, actual[1]), actual[0])
    def only_values(actual, expected): assert torch.equal(actual[0].sort().values, expected[0].sort().values)
    def only_shapes(actual, expected): assert actual[0].shape == expected[0].shape
    def returns(actual, expected): return torch.equal(actual[0].sort().values, expected[0].sort().values)
    def typo(actual): assert actaul[0].sum() != 0
    def always(actual): assert (actual[0] < 0).all() and (actual[0] > 0).all()
    def asks(got): pass
    """
    cells = {
        ("from_middle", "same_values"): ("passed", ""),
        ("mispaired", "same_values"): ("failed", "AssertionError: assert torch.equal(inputs"),
        ("sixth", "same_values"): ("failed", "the check rejected its outputs: AssertionError: other values"),
        ("mispaired", "only_values"): ("passed", ""),
        ("sixth", "only_shapes"): ("not_tested", "the check cannot fail"),
        ("backwards", "returns"): ("not_tested", "It must raise to fail"),
        ("sixth", "returns"): ("error", "a result of False"),
        ("backwards", "typo"): ("error", "ops.py:16: the check ended with NameError"),
        ("backwards", "always"): ("error", "on the reference's own outputs"),
        ("backwards", "asks"): ("error", "ops.py:18: the check asks for 'got', but can have only actual, expected"),
    }
    entries = [op(f"{name} {check}", module=f"ops:{name}", check=f"ops:{check}", **ROWS) for name, check in cells]
    outcome = run(TOP + ops, *entries)
    for names, (status, words) in cells.items():
        cell = outcome.cell(" ".join(names))
        assert (cell["status"], words in cell["reason"]) == (status, True), cell
    assert "the check accepts any values for '1'" in outcome.cell("mispaired only_values")["notes"]
    assert outcome.cell("sixth same_values")["failure"]["location"] == {"path": "ops.py", "line": 11}


def test_assert_close_has_the_tolerances_of_the_ops_dtype(run):
    ops = """
        import torch
        def reference(x): return x @ x.T
        def sound(x): return (x[:, None] * x).sum(2)
        def in_half(x): return sound(x).half().float()
        def close(actual, expected): torch.testing.assert_close(actual, expected)
    """
    outcome = run(ops, *(op(name, **ROWS, check="ops:close") for name in ("sound", "in_half")))
    assert outcome.statuses == {"sound": "passed", "in_half": "failed"}, outcome


def test_a_checks_own_tolerance_is_not_held_against_the_op_on_values_it_was_not_written_for(run):
    ops = """
        import numpy as np
        def reference(x): return x.mean(1)
        def one_by_one(x): return x.cumsum(1)[:, -1] / x.shape[1]
        def positive_only(x): return one_by_one(x) * (x.max() > 0)
        def close(actual, expected): np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4)
    """
    keys = ROWS | {"frameworks": "numpy", "check": "ops:close"}
    outcome = run(ops, op("one_by_one", **keys), op("positive_only", **keys))
    assert outcome.statuses == {"one_by_one": "passed", "positive_only": "failed"}, outcome


DROPOUT = """
    import torch
    def reference(x): return torch.nn.functional.dropout(x, 0.2)
    def masked(x, uniform, p=0.2, scale=1.25): return torch.where(uniform >= p, x * scale, torch.zeros_like(x))
    def sound(x): return masked(x, torch.rand(x.shape))
"""
FEW = ROWS | {"dims": {"m": [16], "n": [128]}, "values": ["large"], "layouts": ["contiguous"]}


def test_a_random_op_is_judged_by_its_distribution(run):
    ops = """
    def seeded(x, seed): return masked(x, torch.rand(x.shape, generator=torch.Generator().manual_seed(seed)))
    def ignores_seed(x, seed): return seeded(x, 0)
    def other_rate(x): return masked(x, torch.rand(x.shape), 0.22)
    def other_scale(x): return masked(x, torch.rand(x.shape), scale=1.2)
    def same_rows(x): return masked(x, torch.rand(x.shape[1]))
    def last_is_zero(x): return sound(x).flatten().index_fill(0, torch.tensor(x.numel() - 1), 0).view_as(x)
    def never_advances(x):
        with torch.random.fork_rng([]): return sound(x)
    def nearly_scaled(x): return masked(x.float(), torch.rand(x.shape), scale=1.22).to(x.dtype)
    def seeds_itself(x): return (torch.manual_seed(0), reference(x))[1]
    def other_mask_back(x): return sound(x).detach() + sound(x - x.detach())
    """
    faulty = ["other_rate", "other_scale", "same_rows", "last_is_zero", "never_advances"]
    entries = [op(name, **FEW, random=True) for name in faulty]
    entries += [op(name, **FEW, random="seed", deterministic=True) for name in ("seeded", "ignores_seed")]
    entries += [op(name, **FEW, random=True, gradients=True) for name in ("sound", "other_mask_back")]
    half = FEW | {"random": True, "dtypes": "bfloat16"}
    entries += [op("nearly_scaled", **half), op("half", module="ops:sound", **half)]
    entries += [op("fixed", module="ops:sound", reference="ops:seeds_itself", **FEW, random=True)]
    outcome = run(DROPOUT + ops, *entries)
    others = {"sound": "passed", "seeded": "passed", "half": "passed", "fixed": "error"}
    assert outcome.statuses == dict.fromkeys(outcome.statuses, "failed") | others, outcome
    assert "depend on each other otherwise" in outcome.cell("same_rows")["reason"]
    assert "element [15, 127] was 0 in 128 calls" in outcome.cell("last_is_zero")["reason"]


def test_a_sampler_may_break_ties_its_own_way(run):
    ops = """
        import torch
        def among(x, places): return places.gather(1, x.gather(1, places).softmax(1).multinomial(1))
        def reference(x): return among(x, x.topk(3)[1])
        def last_wins(x): return among(x, x.sort(dim=1, stable=True)[1][:, -3:])
        def four(x): return among(x, x.topk(4)[1])
    """
    keys = FEW | {"dims": {"m": [256], "n": [10]}, "values": ["ties"], "random": True}
    outcome = run(ops, op("last_wins", **keys), op("four", **keys))
    assert outcome.statuses == {"last_wins": "passed", "four": "failed"}, outcome


def test_a_reference_that_is_random_is_told_as_such(run):
    ops = "    def identity(x): return x.clone()"
    given = {"tolerances": {"float32": 1e-3}, "dims": {"m": [1], "n": [4]}}
    outcome = run(DROPOUT + ops, op("sound", **FEW), op("identity", **FEW | given))
    for cell in outcome.json["cells"]:
        assert cell["status"] == "error", outcome
        assert "the reference is random" in cell["reason"]
