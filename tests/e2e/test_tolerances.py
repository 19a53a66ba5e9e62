"""Presets, comparisons of single outputs, and expected failures."""

import pytest

from tests.support.configs import CPU_ONLY, DOUBLE, op


def test_a_long_half_precision_matmul_passes_if_it_accumulates_in_float32(fleetctl, project):
    ops = """
        import numpy as np
        def product(a, b, kind):
            total = np.zeros((32, 32), kind)
            for k in range(0, 8192, 16):
                total = (total + a[:, k : k + 16].astype(np.float32) @ b[k : k + 16].astype(np.float32)).astype(kind)
            return total.astype(np.float16)
        def wide(a, b): return product(a, b, np.float32)
        def narrow(a, b): return product(a, b, np.float16)
        def reference(a, b): return a @ b
    """
    keys = {"inputs": {"a": [32, 8192], "b": [8192, 32]}, "dims": None, "dtypes": ["float16"], "values": None}
    config = CPU_ONLY + op("wide", **keys) + op("narrow", **keys)
    outcome = fleetctl("run", project({"fleet.toml": config, "ops.py": ops}), "--json")
    assert outcome.statuses == {"wide": "passed", "narrow": "failed"}, outcome


def test_a_total_that_is_rounded_after_each_tile_fails_though_no_dim_was_said_to_be_long(fleetctl, project):
    ops = """
        import numpy as np
        def product(a, b, kind):
            total = np.zeros((len(a), b.shape[1]), kind)
            for k in range(0, len(b), 32):
                total = (total + a[:, k : k + 32].astype(np.float32) @ b[k : k + 32].astype(np.float32)).astype(kind)
            return total.astype(np.float16)
        def wide(a, b): return product(a, b, np.float32)
        def narrow(a, b): return product(a, b, np.float16)
        def reference(a, b): return a @ b
    """
    keys = {"inputs": {"a": ["M", "K"], "b": ["K", "N"]}, "dims": None, "dtypes": ["float16"]}
    config = CPU_ONLY + op("wide", **keys) + op("narrow", **keys)
    outcome = fleetctl("run", project({"fleet.toml": config, "ops.py": ops}), "--json")
    assert outcome.statuses == {"wide": "passed", "narrow": "failed"}, outcome
    assert 'write precision = "half_accumulation"' in outcome.cell("narrow")["reason"]


def test_a_region_does_not_hide_a_wrong_shape(fleetctl, project):
    ops = DOUBLE + "def cut_off(x): return 2 * x[:4098]"
    keys = {"dims": None, "compare": {"output": {"regions": [{"actual": [":"]}]}}}
    config = CPU_ONLY + op("double", **keys) + op("cut_off", **keys)
    outcome = fleetctl("run", project({"fleet.toml": config, "ops.py": ops}), "--json")
    assert outcome.statuses == {"double": "passed", "cut_off": "failed"}, outcome


def test_gpucheck_scales_doubles_and_takes_overrides_from_pyproject(fleetctl, project):
    ops = DOUBLE + "def wrong(x): return x * 0 + 50\ndef narrow(x): return wrong(x).astype('float16')"
    keys = {"module": "ops:wrong", "tolerance_preset": "gpucheck", "dims": {"n": [512]}}
    config = op("plain", **keys) + op("long", k_dim="n", **keys) + op("doubled", baseline_2x=True, **keys)
    config += op("narrow", **keys | {"module": "ops:narrow"}) + op("overridden", dtypes=["float64"], **keys)
    overrides = "\ufeff[tool.gpucheck.tolerances]\r\nfloat64 = { atol = 0.5, rtol = 0.25 }\r\n".encode()
    folder = project({"fleet.toml": CPU_ONLY + config, "ops.py": ops, "pyproject.toml": overrides})
    mismatches = {cell["op"]: cell["failure"]["mismatch"] for cell in fleetctl("run", folder, "--json").json["cells"]}
    assert {name: (each["atol"], each["rtol"]) for name, each in mismatches.items()} == {
        "plain": (1e-4, 1e-4),
        "long": (2e-4, 1e-4),
        "doubled": (2e-4, 2e-4),
        "narrow": (1e-2, 1e-2),
        "overridden": (0.5, 0.25),
    }


def test_an_output_can_have_regions_an_encoding_and_a_tolerance_of_its_own(fleetctl, project):
    ops = """
        import numpy as np
        def padded(x): return {"y": np.pad(2 * x, (2, 1), constant_values=99), "z": x}
        def encoded(x): return {"y": ((2 * x).view(np.uint32) >> 16).astype(np.uint16), "z": x}
        def reference(x): return {"y": x + x, "z": x}
    """

    def padded(name, actual, expected=":"):
        compare = {"y": {"regions": [{"actual": [actual], "expected": [expected]}]}}
        return op(name, module="ops:padded", dims={"n": [5]}, compare=compare)

    config = padded("inside", "2:n + 2") + padded("beyond", "6:", "3:") + padded("unlike", ":") + padded("empty", "3:3")
    config += op("encoded", dtypes=["bfloat16"], compare={"y": {"actual_encoding": "bfloat16"}})
    config += op("misnamed", module="ops:padded", compare={"yy": {}})
    outcome = fleetctl("run", project({"fleet.toml": CPU_ONLY + config, "ops.py": ops}), "--json")
    assert outcome.statuses == dict.fromkeys(["unlike", "empty", "misnamed"], "error") | {
        "inside": "passed",
        "encoded": "passed",
        "beyond": "failed",
    }, outcome
    worst = outcome.cell("beyond")["failure"]["mismatch"]
    assert (worst["index"], worst["actual"], worst["atol"], worst["rtol"]) == ([7], "99", 1e-8, 1e-5)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"compare": {"y": {"atol": -1}}}, "negative"),
        ({"compare": {"y": {"actual_encoding": "float16"}}}, "bfloat16"),
        ({"compare": {"y": {"regions": [{"actual": ["0:4:0"]}]}}}, "step of 0"),
        ({"k_dim": "n"}, "gpucheck"),
        ({"xfail": {"arch": "cpu"}}, "reason"),
        ({"gradients": True}, "PyTorch or JAX"),
        ({"layouts": ["transpose"]}, "transposed"),
    ],
)
def test_check_refuses_what_cannot_be_applied(fleetctl, project, keys, cause):
    outcome = fleetctl("check", project({"fleet.toml": op("double", **keys), "ops.py": DOUBLE}))
    assert (outcome.code, cause in outcome.err, "fleet.toml:" in outcome.err) == (2, True, True), outcome


def test_a_tolerance_that_zeros_would_pass_proves_nothing(fleetctl, project):
    config = CPU_ONLY + op("double", tolerances={"float32": 100})
    outcome = fleetctl("run", project({"fleet.toml": config, "ops.py": DOUBLE}), "--json")
    assert (outcome.code, outcome.cell("double")["status"]) == (3, "not_tested")
    assert "vacuous" in outcome.cell("double")["reason"]


def test_an_expected_failure_holds_only_where_it_is_declared_and_is_reported_once_it_passes(fleetctl, project):
    known = {"arch": "cpu", "dtype": "float16", "reason": "no rounding yet"}
    config = op("wrong", dtypes=["float16", "float32"], xfail=known) + op("double", xfail={"reason": "it was slow"})
    config += op("elsewhere", module="ops:wrong", xfail=[{"arch": "hopper", "reason": "a driver's fault"}])
    config += op("missing", xfail={"reason": "it is not even there"})
    folder = project({"fleet.toml": CPU_ONLY + config, "ops.py": DOUBLE + "def wrong(x): return 3 * x"})
    outcome = fleetctl("run", folder, "--json")
    assert [cell["status"] for cell in outcome.json["cells"]] == ["xfailed", "failed", "passed", "failed", "failed"]
    assert "remove this xfail: it was slow" in outcome.cell("double")["notes"][0]
    narrowed = fleetctl("run", folder, "--op", "wrong", "--dtype", "float16")
    assert (narrowed.code, "no rounding yet" in narrowed.out) == (0, True), narrowed
