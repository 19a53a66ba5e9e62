"""What `fail_on = "new"` excuses, and what the dashboard calls new. tests/unit/stages_test.cpp has more kinds."""

import pytest

from tests.support.configs import CPU_ONLY, DOUBLE, op, suite

ONLY_NEW = '[policies]\nfail_on = "new"\n'
PRELUDE = DOUBLE + "def both(x): return 2 * x, x + 1\n"
# At the base, at the head, and whether that is the same fault.
OPS = {
    "second_output": ("return 2 * x + 1, x + 1", "return 2 * x + 1, x * float('nan')", False),
    "other_shape": ("return (2 * x)[None], x + 1", "return x[:0], 0 * x", False),
    "other_message": ("raise RuntimeError('not written yet')", "raise RuntimeError('out of bounds')", False),
    "other_assert": ("assert x.size > 9", "assert x.ndim > 9", False),
    "also_writes": ("return 2 * x + 1, x + 1", "y = 2 * x + 1, x + 1; x[:] = 0; return y", False),
    "integers": ("return 2 * x + (x != 0.5), x + 1", "return 2 * x + 10**6, x + 1", False),
    "same_values": ("return 2 * x + 1, x + 1", "return x + x + 1, 1 + x", True),
    "same_message": ("raise ValueError(object())", "pass\n raise ValueError(object())", True),
}
TESTS = {
    "other_exception": ("assert 1 == 2", "{}['key']", False),
    "now_crashes": ("assert 1 == 2", "__import__('os').abort()", False),
    "other_statement": ("assert all([0])", "assert any([0])", False),
    "far_worse": ("error = 0.011; assert error < 0.01", "error = 9000.5; assert error < 0.01", False),
    "same_assert": ("error = 0.011; assert error < 0.01", "error = 0.013; assert error < 0.01  # Known.", True),
}


def files(side, project):
    ops = "".join(f"def {name}(x):\n {bodies[side]}\n" for name, bodies in OPS.items())
    tests = {f"test_{name}.py": f"def test_it(): {bodies[side]}" for name, bodies in TESTS.items()}
    config = "".join(
        op(name, reference="ops:both", dtypes=["int32" if name == "integers" else "float32"]) for name in OPS
    )
    config += "".join(suite(name, f"python3 -m pytest test_{name}.py") for name in TESTS)
    return {
        "fleet.toml": f'[project]\nname = "{project}"\n' + ONLY_NEW + CPU_ONLY + op("double") + config,
        "ops.py": PRELUDE + ops,
        **tests,
    }


@pytest.mark.parametrize("flags", [["--base", "HEAD~"], []], ids=["against the base", "against the run before"])
def test_only_the_same_fault_is_old(cluster, repository, flags):
    cluster.start_agent("a", "--device", "cpu")
    repository.commit(files(0, len(flags)))
    if not flags:
        assert cluster.fleetctl("submit", repository.folder).code == 1
    repository.commit(files(1, len(flags)))
    outcome = cluster.fleetctl("submit", repository.folder, "--json", *flags)
    assert outcome.code == 1

    is_same = {name: bodies[2] for name, bodies in (OPS | TESTS).items()}
    shown = {cell["op"]: cell.get("age") for cell in cluster.get(f"/runs/{outcome.json['id']}/matrix")["cells"]}
    assert shown == {"double": None} | {name: "old" if same else "new" for name, same in is_same.items()}
    if flags:
        assert {name: bool(outcome.cell(name)["excuse"]) for name in is_same} == is_same


def test_a_backward_pass_that_raises_on_both_sides_hides_no_wrong_forward_pass(fleetctl, repository):
    ops = """
import torch
def without_backward(shift):
    class Double(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: 2 * x + shift)
    return lambda x: Double.apply(x)
same, shifted = without_backward(0), without_backward({})
"""
    config = "".join(op(name, frameworks=["pytorch"], gradients=True) for name in ("same", "shifted"))
    repository.commit({"fleet.toml": CPU_ONLY + config, "ops.py": DOUBLE + ops.format(0)})
    repository.write({"ops.py": DOUBLE + ops.format(1)})
    cells = fleetctl("run", repository.folder, "--base", "HEAD", "--json").json["cells"]
    assert {cell["op"]: cell["fails_at_base"] for cell in cells} == {"same": True, "shifted": False}
