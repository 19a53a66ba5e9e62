"""Classes in place of callables, scalars from dims, and ops that write into their arguments."""

from tests.support.configs import ALL_CASES, op

NETS = """
    import torch
    from torch import nn
    class Reference(nn.Module):
        def __init__(self, width):
            super().__init__()
            self.fc, self.norm = nn.Linear(width, 6), nn.BatchNorm1d(6)
        def forward(self, x): return self.norm(self.fc(x))
    class ByHand(Reference):
        momentum, bias = 0.1, 1
        def forward(self, x):
            y, norm = x @ self.fc.weight.T + self.fc.bias, self.norm
            mean, variance = (y.mean(0), y.var(0, False)) if self.training else (norm.running_mean, norm.running_var)
            if self.training:
                norm.running_mean.lerp_(mean.detach(), self.momentum)
                norm.running_var.lerp_(y.detach().var(0), self.momentum)
            return (y - mean) / (variance + 1e-5).sqrt() * norm.weight + self.bias * norm.bias
"""
NET = {"frameworks": "pytorch", "reference": "ops:Reference", "init": {"width": "C"}}
NET |= {"inputs": {"x": ["R", "C"]}, "dims": {"R": [5], "C": [3, 16]}}


def test_both_sides_get_the_same_weights_and_none_is_trivial(run, current_torch):
    ops = """
    class NoBias(ByHand): bias = 0
    class KeepsStatistics(ByHand): momentum = 0
    class Caches(Reference):
        def __init__(self, width):
            super().__init__(width)
            self.transposed = self.fc.weight.detach().T.clone()
        def forward(self, x): return self.norm(x @ self.transposed + self.fc.bias)
    class NoWeightGradient(Reference):
        def forward(self, x): return self.norm(x @ self.fc.weight.detach().T + self.fc.bias)
    class ChangesWeight(Reference):
        def forward(self, x):
            y = super().forward(x)
            self.fc.bias.data.mul_(2)
            return y
    class BatchStatistics(Reference):
        def forward(self, x): return nn.functional.batch_norm(self.fc(x), None, None, *self.norm.parameters(), True)
    """
    entries = [op("ByHand", **NET | ALL_CASES, gradients=True), op("NoWeightGradient", **NET, gradients=True)]
    entries += [op(name, **NET) for name in ("NoBias", "KeepsStatistics", "Caches", "ChangesWeight")]
    entries += [op("eval", module="ops:ByHand", **NET, training=False), op("BatchStatistics", **NET, training=False)]
    for environment in ({}, current_torch):
        outcome = run(NETS + ops, *entries, env=environment)
        assert [name for name, status in outcome.statuses.items() if status != "failed"] == ["ByHand", "eval"], outcome
        assert outcome.statuses["ByHand"] == outcome.statuses["eval"] == "passed", outcome
        wrong = {name: outcome.cell(name)["findings"][0]["output"] for name in ("NoWeightGradient", "KeepsStatistics")}
        assert wrong["NoWeightGradient"] == "grad.self.fc.weight"
        assert wrong["KeepsStatistics"].startswith("self.norm.running_")


def test_packed_complex_and_narrow_state_keeps_its_kind_and_is_reset_for_each_call(run, current_torch):
    ops = """
        import torch
        def frequencies(): return 1 / 10000 ** (torch.arange(8.0) / 8)
        class Reference(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("packed", torch.zeros(8, 1, dtype=torch.int32))
                self.register_buffer("turns", torch.polar(torch.ones(8), torch.arange(8.0)))
                self.register_buffer("narrow", torch.ones(8).to(torch.float8_e4m3fn))
                self.register_buffer("step", torch.zeros(1, dtype=torch.long))
                self.register_buffer("frequencies", frequencies(), persistent=False)
            def codes(self): return self.packed[:, 0] >> 28 & 15
            def sines(self): return self.turns.imag
            def angles(self): return 1000 * self.frequencies.float()
            def forward(self, x):
                assert (self.narrow.element_size(), self.step.item()) == (1, 0)
                self.step += 1
                return x * (self.codes() + self.sines() + self.angles().cos()).mul(self.narrow.float()).to(x.dtype)
        class Divides(Reference):
            def angles(self): return 1000 / 10000 ** (torch.arange(8.0) / 8)
        class NoCodes(Reference):
            def codes(self): return 0
        class Backwards(Reference):
            def sines(self): return self.turns.conj().imag
    """
    keys = NET | ALL_CASES | {"init": None, "inputs": {"x": [3, 8]}, "dims": None, "dtypes": ["float32", "bfloat16"]}
    wanted = {"Divides": "passed", "NoCodes": "failed", "Backwards": "failed"}
    outcome = run(ops, *(op(name, **keys) for name in wanted), env=current_torch)
    assert {(cell["op"], cell["status"]) for cell in outcome.json["cells"]} == set(wanted.items()), outcome


def test_a_module_and_a_function_share_weights_by_name(run):
    ops = """
        import torch
        class Scale(torch.nn.Module):
            def __init__(self, width):
                super().__init__()
                self.weight = torch.nn.Parameter(torch.ones(width))
            def forward(self, x): return x * self.weight
        def scale(x, weight): return weight * x
        def ignores(x, weight): return x + 0 * weight
    """
    keys = {"frameworks": "pytorch", "init": {"width": "n"}, "gradients": True}
    declared = {"inputs": {"x": ["n"], "weight": ["n"]}}
    entries = [op(name, reference="ops:Scale", **keys) for name in ("scale", "ignores")]
    outcome = run(ops, *entries, op("Scale", reference="ops:scale", **keys, **declared))
    assert outcome.statuses == {"scale": "passed", "ignores": "failed", "Scale": "passed"}, outcome


def test_what_does_not_fit_is_an_error_that_names_the_line_and_the_fix(run):
    ops = """
    class Renamed(nn.Module):
        def __init__(self, width):
            super().__init__()
            self.linear, self.norm = nn.Linear(width, 6), nn.BatchNorm1d(6)
        def forward(self, x): return self.norm(self.linear(x))
    class Wider(Reference):
        def __init__(self, width): super().__init__(width + 1)
    class OtherInit(Reference):
        def __init__(self, features): super().__init__(features)
    class OtherForward(Reference):
        def forward(self, x, mask): return super().forward(x)
    class RaisesWithin(Reference):
        def forward(self, x): return len(3)
    class Fused(nn.Module):
        def __init__(self, width):
            super().__init__()
            self.both, self.norm = nn.Parameter(torch.zeros(6, width + 1)), nn.BatchNorm1d(6)
            self._register_load_state_dict_pre_hook(self.fuse)
        def fuse(self, state, *_): state["both"] = torch.cat([state.pop("fc.weight"), state.pop("fc.bias")[:, None]], 1)
        def forward(self, x): return self.norm(x @ self.both[:, :-1].T + self.both[:, -1])
    def two(x, dim): return x
    def reference(x): return x + x
    """
    said = {
        "Renamed": "lacks the reference's weights fc.weight, fc.bias; its own are linear.weight, linear.bias",
        "Wider": "size mismatch for fc.weight",
        "OtherInit": "make its parameters and the op's 'init' agree",
        "OtherForward": "missing a required argument: 'mask'",
    }
    entries = [op(name, **NET) for name in [*said, "RaisesWithin"]]
    in_numpy = op("numpy", module="ops:ByHand", **NET | {"frameworks": "numpy"})
    entries += [op("Fused", **NET, gradients=["x"]), op("of all", module="ops:Fused", **NET, gradients=True)]
    said["of all"] = "keeps no self.fc.weight, self.fc.bias to have a gradient"
    outcome = run(NETS + ops, *entries, op("two"), in_numpy)
    assert outcome.statuses["Fused"] == "passed", outcome
    assert outcome.statuses["RaisesWithin"] == "failed"
    for name, words in (said | {"two": "two(x, dim) cannot be called with x", "numpy": '["pytorch"]'}).items():
        cell = outcome.cell(name)
        assert cell["status"] == "error", outcome
        assert words in cell["reason"]
        assert cell["reason"].startswith(f"ops.py:{cell['failure']['location']['line']}: ")


def test_a_string_is_a_scalar_only_if_it_is_an_expression_of_dims(run):
    ops = """
        def reference(x, **scalars): return x + x
        def takes(x, n, half, mode, letter, unused):
            assert (n, half, mode, letter, unused) == (len(x), (len(x) + 1) // 2, "fast", "n", 7)
            return 2 * x
    """
    inputs = {"x": ["n"], "n": "n", "half": "cdiv(n, 2)", "mode": "fast", "letter": {"value": "n"}, "unused": "k"}
    assert run(ops, op("takes", inputs=inputs, dims={"n": [1, 5], "k": 7})).code == 0


def test_an_op_that_returns_nothing_is_judged_by_what_it_wrote(run):
    ops = """
        import numpy as np
        def reference(x): return x + x
        def writes(x, out): np.multiply(x, 2, out=out)
        def skips_last(x, out): out[:-1] = 2 * x[:-1]
        def adds_to_it(x, out): out += 2 * x
        def returns_another(x, out): return 2 * x
        def doubles(x): x *= 2
        def triples(x): x *= 3
        def both(x, y): return x + y, x - y
        def rotates(x, y): x[...], y[...] = x + y, x - y
        def in_place_too(x, y): x += y; y *= -2; y += x
    """
    out = {"inputs": {"x": ["n"], "out": {"shape": ["n"], "fill": "output"}}}
    own = {"shape": ["n"], "in_place": True}
    pair = {"inputs": {"x": own, "y": own}}
    entries = [op(name, **out, **ALL_CASES) for name in ("writes", "skips_last", "adds_to_it", "returns_another")]
    entries += [op(name, inputs={"x": own}) for name in ("doubles", "triples")]
    entries += [op("rotates", reference="ops:both", **pair), op("in_place_too", reference="ops:rotates", **pair)]
    builtin = {"module": "numpy:negative", "reference": "operator:neg", "external": True}
    outcome = run(ops, *entries, op("builtin", **builtin, **out), op("undeclared", module="ops:doubles"))
    passed = ["writes", "doubles", "rotates", "in_place_too", "builtin"]
    failed = ["skips_last", "adds_to_it", "returns_another", "triples"]
    wanted = dict.fromkeys(passed, "passed") | dict.fromkeys(failed, "failed") | {"undeclared": "error"}
    assert outcome.statuses == wanted, outcome
    assert "writes into 'x'; give that input in_place = true" in outcome.cell("undeclared")["reason"]


def test_state_in_plain_attributes_is_judged_by_later_calls(run, current_torch):
    ops = """
        import types, torch
        class Averages(torch.nn.Module):
            rate = 0.5
            def __init__(self):
                super().__init__()
                self.mean = torch.zeros(8)
            def update(self, x): self.mean = self.mean + self.rate * (x.detach().mean(0) - self.mean)
            def forward(self, x):
                y = x - self.mean.to(x.dtype)
                self.update(x)
                return y
        class ItsOwnWay(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.kept = types.SimpleNamespace(negated=torch.zeros(8), calls=[])
            def forward(self, x):
                y = x + self.kept.negated.to(x.dtype)
                self.kept.negated.sub_(x.detach().mean(0)).mul_(0.5)
                self.kept.calls.append(len(x))
                return y
        class Forgets(Averages):
            def update(self, x): pass
        class Slower(Averages): rate = 0.49
        class ForEval(Averages):
            def forward(self, x):
                if not self.training: return x - self.mean.to(x.dtype)
                self.update(x)
                return x - x.mean(0)
        class RightForEval(ForEval):
            def update(self, x): self.mean.lerp_(x.detach().mean(0), 0.5)
        class SlowerForEval(ForEval): rate = 0.49
        class Counts(torch.nn.Module):
            step = 0
            def forward(self, x):
                self.step += 1
                return x * self.step
        class StaysAtOne(torch.nn.Module):
            def forward(self, x): return x.clone()
        class Caches(torch.nn.Module):
            table = None
            def forward(self, x):
                if self.table is None: self.table = torch.arange(8, dtype=x.dtype)
                self.last = x
                return x * self.table
        def uncached(x): return x * torch.arange(8)
    """
    keys = NET | ALL_CASES | {"init": None, "inputs": {"x": [3, 8]}, "dims": None, "gradients": True}
    sound = {"ItsOwnWay": "Averages", "RightForEval": "ForEval", "uncached": "Caches"}
    faulty = {"Forgets": "Averages", "Slower": "Averages", "SlowerForEval": "ForEval", "StaysAtOne": "Counts"}
    entries = [op(name, **keys | {"reference": f"ops:{other}"}) for name, other in (sound | faulty).items()]
    for environment in ({}, current_torch):
        outcome = run(ops, *entries, env=environment)
        assert outcome.statuses == dict.fromkeys(sound, "passed") | dict.fromkeys(faulty, "failed"), outcome
        wrong = [outcome.cell(name)["findings"][0]["output"] for name in ("Slower", "SlowerForEval")]
        assert wrong == ["self.second_call().output", "self.eval_call().output"]


def test_weights_are_not_loaded_again_for_each_timed_call(run, current_torch):
    ops = """
    class Packs(Reference):
        version, packings = None, 0
        def forward(self, x):
            if self.version != self.fc.weight._version:
                self.version, self.packed = self.fc.weight._version, self.fc.weight.T.clone()
                Packs.packings += len(x) == 64
            assert Packs.packings <= 2
            return self.norm(x @ self.packed + self.fc.bias)
    """
    timed = {"training": False, "benchmark": {"cases": {"R": 64, "C": 16}, "reference": False}}
    outcome = run(NETS + ops, op("packs", module="ops:Packs", **NET, **timed), env=current_torch)
    assert (outcome.code, len(outcome.cell()["benchmarks"])) == (0, 1), outcome
