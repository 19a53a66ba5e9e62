"""Structured and quantised inputs, and quantised outputs."""

from tests.support.configs import ALL_CASES, op

SEGMENTS = {"x": ["T", 3], "offsets": {"shape": ["B + 1"], "fill": "cu_seqlens", "of": "T"}}


def kinds_of(outcome):
    assert set(outcome.statuses.values()) <= {"passed", "failed"}, outcome
    return {each["op"]: each["failure"] and each["failure"]["case_id"].split(":")[-1] for each in outcome.json["cells"]}


def test_sequences_come_empty_and_padded_and_padding_need_not_be_written(run):
    ops = """
        import numpy as np
        def reference(x, offsets):
            out = np.zeros_like(x)
            for start, end in zip(offsets, offsets[1:]): out[start:end] = x[start:end].sum(0)
            return out
        def sums(x, starts, ends):
            out = np.empty_like(x)
            for start, end in zip(starts, ends): out[start:end] = x[start:end].sum(0)
            return out
        def sound(x, offsets): return sums(x, offsets, offsets[1:])
        def to_the_end(x, offsets): return sums(x, offsets, [*offsets[1:-1], len(x)])
        def stops_at_empty(x, offsets): return sums(x, offsets, offsets[1:][np.diff(offsets).cumprod() > 0])
        def insists(x, offsets):
            assert offsets[-1] == len(x)
            return sound(x, offsets)
    """
    keys = {"inputs": SEGMENTS, "dims": {"B": [1, 2, 6], "T": [8, 40]}, **ALL_CASES}
    outcome = run(ops, *(op(name, **keys) for name in ("sound", "to_the_end", "stops_at_empty", "insists")))
    assert kinds_of(outcome) == {"sound": None, "to_the_end": "unused", "stops_at_empty": "gaps", "insists": None}
    assert outcome.cell("insists")["refused_cases"] > 0
    assert outcome.cell("stops_at_empty")["failure"]["smallest_case"].endswith(":B=2,T=8:gaps")


def test_a_result_for_each_sequence_is_not_taken_for_padded_rows(run):
    ops = """
        import numpy as np
        def sums(x, starts, ends): return np.stack([x[start:end].sum(0) for start, end in zip(starts, ends)])
        def reference(x, offsets): return sums(x, offsets, offsets[1:])
        def to_the_end(x, offsets): return sums(x, offsets, [*offsets[1:-1], len(x)])
    """
    assert run(ops, op("to_the_end", inputs=SEGMENTS, dims={"B": 16, "T": 16}, values=["padded"])).code == 1


def test_routing_leaves_experts_idle_and_overloads_them(run):
    ops = """
        import numpy as np
        def reference(ids, E): return np.bincount(ids.ravel(), minlength=E)
        def sound(ids, E): return (ids[..., None] == np.arange(E)).any(1).sum(0)
        def has_capacity(ids, E): return sound(ids, E).clip(0, len(ids) * 3 // 4)
        def expects_all(ids, E): return np.resize(np.unique(ids, return_counts=True)[1], E)
    """
    inputs = {"ids": {"shape": [200, 2], "fill": "routing", "of": "E"}, "E": "E"}
    keys = {"inputs": inputs, "dims": {"E": [8]}, "layouts": ["contiguous"]}
    entries = [op(name, **keys, values=None) for name in ("sound", "has_capacity")]
    outcome = run(ops, *entries, op("expects_all", **keys, values=["gaps"]))
    assert kinds_of(outcome) == {"sound": None, "has_capacity": "skewed", "expects_all": "gaps"}


def test_the_op_gets_packed_what_the_reference_gets_as_values(run, current_torch):
    ops = """
        import torch
        E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
        def reference(w, s): return w * s.repeat_interleave(2, 1)
        def nibbles(w): return torch.stack([w & 15, w >> 4], -1).flatten(1).long()
        def mxfp4(w, s): return reference(E2M1[nibbles(w)], s.float())
        def swapped(w, s): return mxfp4(w >> 4 | w << 4, s)
        def from_bits(w, s): return reference(E2M1[nibbles(w)], 2.0 ** (s.float() - 127))
        def gptq(w, s): return reference((w[:, None] >> 4 * torch.arange(8)[:, None] & 15).flatten(0, 1), s)
        def fnuz(w, s): return reference(w.float(), s)
        def as_ocp(w, s): return reference(w.view(torch.float8_e4m3fn).float(), s)
    """
    fp4, e8m0 = {"shape": [16, 6], "dtype": "fp4"}, {"shape": [16, 3], "dtype": "e8m0"}
    inputs = {
        "mxfp4": (fp4, e8m0),
        "swapped": (fp4, e8m0),
        "from_bits": (fp4, e8m0 | {"stored_as": "uint8"}),
        "gptq": ({"shape": [16, 6], "dtype": "uint4", "stored_as": "int32", "pack_axis": 0}, [16, 3]),
        "fnuz": ({"shape": [16, 6], "dtype": "e4m3fnuz"}, [16, 3]),
        "as_ocp": ({"shape": [16, 6], "dtype": "e4m3fnuz"}, [16, 3]),
    }
    keys = {"frameworks": "pytorch", "dims": None, **ALL_CASES}
    entries = [op(name, inputs={"w": w, "s": s}, **keys) for name, (w, s) in inputs.items()]
    outcome = run(ops, *entries, env=current_torch)
    assert outcome.statuses == dict.fromkeys(inputs, "passed") | {"swapped": "failed", "as_ocp": "failed"}, outcome


QUANTISERS = """
    import torch
    FP8 = torch.float8_e4m3fn
    def scale_of(x, floor=1e-30): return x.abs().amax(1, keepdim=True).clamp(min=floor) / 448
    def exact(x): return x / scale_of(x), scale_of(x)
    def rounded(x): return (x / scale_of(x)).to(FP8), scale_of(x)
    def under(x, scale): return (x.float() * (1 / scale)).clamp(-448, 448).to(FP8), scale
    def sound(x): return under(x, scale_of(x.float()))
    def other_floor(x): return under(x, torch.where(x.abs().amax(1, keepdim=True) > 0, scale_of(x.float()), 1))
    def no_floor(x): return under(x, scale_of(x.float(), 0))
    def saturates(x): return under(x, scale_of(x.float()) * 0.8)
    def wasteful(x): return under(x, scale_of(x.float()) * 4096)
    def truncates(x):
        bits = (x.float() / scale_of(x.float())).view(torch.int32)
        return (bits >> 20 << 20).view(torch.float32).to(FP8), scale_of(x.float())
    def stale_scale(x): return sound(x)[0], scale_of(x.float()) * 1.2
    def wide_scale(x): return sound(x)[0], scale_of(x.double())
"""
ROWS = {"frameworks": "pytorch", "inputs": {"x": [8, 128]}, "dims": None, "values": None}


def test_codes_and_scales_are_judged_by_what_they_stand_for(run, current_torch):
    keys = ROWS | {"output_dtype": {"0": "e4m3", "1": "float32"}, "dtypes": ["float32", "bfloat16"]}
    faulty = ["no_floor", "saturates", "wasteful", "truncates", "stale_scale", "wide_scale"]
    together = {"quantised": {"codes": 0, "scales": 1}}
    entries = [
        op(f"{name} {reference} {bool(more)}", module=f"ops:{name}", reference=f"ops:{reference}", **keys, **more)
        for reference in ("exact", "rounded")
        for more in (together, {})
        for name in ["sound", *["other_floor"] * bool(more), *faulty]
    ]
    outcome = run(QUANTISERS, *entries, env=current_torch)
    wanted = [(cell, "failed" if cell["op"].split()[0] in faulty else "passed") for cell in outcome.json["cells"]]
    assert [(cell["op"], cell["dtype"], cell["reason"]) for cell, status in wanted if cell["status"] != status] == []


def test_packed_outputs_and_power_of_two_scales(run, current_torch):
    ops = """
        import torch
        STEPS = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
        def exponents(x): return x.abs().unflatten(1, (-1, 32)).amax(2).clamp(min=2.0**-100).log2().floor() - 2
        def reference(x): return (x / 2 ** exponents(x).repeat_interleave(32, 1)).clamp(-6, 6), 2 ** exponents(x)
        def mxfp4(x, more=0, order=(0, 1)):
            scaled = x / 2 ** (exponents(x) + more).repeat_interleave(32, 1)
            codes = ((scaled.abs()[..., None] - STEPS.to(x.dtype)).abs().argmin(-1) + 8 * (scaled < 0)).byte()
            return codes[:, order[0] :: 2] | codes[:, order[1] :: 2] << 4, (exponents(x) + more + 127).byte()
        def as_bits(x): return mxfp4(x)
        def coarse(x): return mxfp4(x, 1)
        def swapped(x): return mxfp4(x, 0, (1, 0))
        def whole(x): return x.round().clamp(-8, 7)
        def int4(x): return (whole(x).char()[:, ::2] & 15) | whole(x).char()[:, 1::2] << 4
        def unrounded(x): return (x / 0.03).clamp(-128, 127)
        def int8(x): return unrounded(x).round().char()
        def truncated(x): return unrounded(x).char()
        def unpacked(x): return whole(x).char()
    """
    keys = ROWS | {"output_dtype": ["fp4", "e8m0"], "quantised": {"codes": 0, "scales": 1}}
    entries = [op(name, **keys) for name in ("mxfp4", "coarse", "swapped")]
    entries += [
        op(f"{name} bits", module=f"ops:{name}", reference="ops:as_bits", **keys) for name in ("mxfp4", "coarse")
    ]
    entries += [op(name, reference="ops:whole", **ROWS, output_dtype="int4") for name in ("int4", "unpacked")]
    entries += [op(name, reference="ops:unrounded", **ROWS, output_dtype="int8") for name in ("int8", "truncated")]
    outcome = run(ops, *entries, env=current_torch)
    passed = ["mxfp4", "mxfp4 bits", "int4", "int8"]
    assert outcome.statuses == {name: "passed" if name in passed else "failed" for name in outcome.statuses}, outcome
