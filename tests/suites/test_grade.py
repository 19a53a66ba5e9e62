"""Grading: what a suite's tests do not notice when the outputs of its kernels are spoiled."""

import sys

import pytest

from tests.support.configs import CPU_ONLY, DOUBLE, op, suite
from tests.support.schemas import validate
from tests.support.triton_suites import triton_suite

ALL = ["zeros", "one_element", "tail", "scale_1_percent", "scale_10_percent", "lower_precision", "nan"]
KERNELS = """
    import numpy as np
    def scale(x): return x * np.float32(3)
    def scale_in_place(x): x *= 3
    def unused(x): return x
"""
PRELUDE = """
    import numpy as np, pytest
    from kernels import scale, scale_in_place
    @pytest.fixture
    def x(): return np.linspace(1, 2, 1000, dtype="float32")
    def sharp(out, expected): np.testing.assert_allclose(out, expected, rtol=1e-6)
"""
WEAKNESSES = """
    def test_zeros(x): np.testing.assert_allclose(scale(x / 1e4), x * 3e-4, atol=1e-2)
    def test_zeros_twin(x): np.testing.assert_allclose(scale(x / 1e4), x * 3e-4, atol=1e-9, rtol=0)
    def test_one_element(x): assert np.mean(np.isclose(scale(x), 3 * x)) > 0.995
    def test_one_element_twin(x): assert np.mean(np.isclose(scale(x), 3 * x)) == 1
    def test_tail(x): sharp(scale(x)[:896], 3 * x[:896])
    def test_tail_twin(x): sharp(scale(x)[:1000], 3 * x[:1000])
    def test_1_percent(x): assert np.allclose(scale(x), 3 * x, rtol=0.05)
    def test_1_percent_twin(x): assert np.allclose(scale(x), 3 * x, rtol=1e-5)
    def test_10_percent(x): sharp((out := scale(x)) / out[0], x / x[0])
    def test_10_percent_twin(x): sharp(scale(x) / 3, x)
    def test_precision(x): assert abs(scale(x) / (3 * x) - 1).max() < 5e-3
    def test_precision_twin(x): assert abs(scale(x) / (3 * x) - 1).max() < 5e-6
    def test_nan(x): assert not (abs(scale(x) - 3 * x) > 1e-5).any()
    def test_nan_twin(x): assert (abs(scale(x) - 3 * x) <= 1e-5).all()
    def test_launch(x): sharp(x + x + x, 3 * x)
    def test_launch_twin(x): sharp(scale(x), 3 * x)
    def test_itself(x):
        expected = x
        scale_in_place(x)
        assert abs(x - expected).max() < 1e-5
    def test_itself_twin(x):
        expected = 3 * x
        scale_in_place(x)
        assert (x == x).all() and abs(x - expected).max() < 1e-5
"""
SUBJECTS = [f"--subject=kernels:{name}" for name in ("scale", "scale_in_place", "unused")]


@pytest.fixture
def grade(fleetctl, project):
    def grade(files, *flags, config=None, **options):
        folder = project({"fleet.toml": CPU_ONLY + (config or suite("unit")), "kernels.py": KERNELS, **files})
        return fleetctl("grade", folder, "--json", *flags, **options)

    return grade


def by_name(tests):
    return {test["name"].rpartition("::test_")[2]: test for test in tests}


def column(outcome, key):
    return {name: test[key] for name, test in by_name(outcome.json["tests"]).items()}


def test_each_weakness_is_found_and_no_twin_is_accused(grade, fleetctl):
    outcome = grade({"test_a.py": PRELUDE + WEAKNESSES}, *SUBJECTS)
    assert outcome.code == 0, outcome
    validate(outcome.json, "grade.schema.json")
    assert {name: misses for name, misses in column(outcome, "misses").items() if misses} == {
        "zeros": ALL[:-1],
        "one_element": ["one_element", "nan"],
        "tail": ["tail"],
        "1_percent": ["scale_1_percent", "lower_precision"],
        "10_percent": ["scale_1_percent", "scale_10_percent"],
        "precision": ["lower_precision"],
        "nan": ["nan"],
        "itself": ["zeros", "one_element", "tail", "scale_1_percent", "scale_10_percent", "lower_precision"],
    }
    found = {name: findings for name, findings in column(outcome, "findings").items() if findings}
    assert found == {"launch": ["launches_nothing"], "itself": ["compares_with_itself"]}
    twins = [test for name, test in by_name(outcome.json["tests"]).items() if name.endswith("_twin")]
    assert [test["kernels"][0]["notices"] for test in twins] == [ALL] * 9
    assert outcome.json["unlaunched"] == ["kernels:unused"]

    table = fleetctl("status", outcome.json["run"]).out
    assert "kernels:scale 15 14/15 13/15 13/15 12/15 13/15 12/15 13/15" in " ".join(table.split()), table
    validate(
        fleetctl("status", outcome.json["run"], "--json").json["cells"][0]["grade"], "grade.schema.json#/$defs/grade"
    )


SUBJECT_KINDS = """
    import functools, numpy as np
    CACHE = np.arange(1.0, 9.0) / 7
    def make(factor):
        def closure(x, *, shift=0): return x * factor + shift
        return closure
    closure = make(3)
    partial = functools.partial(closure, shift=1)
    ufunc = np.cbrt
    class Layer:
        def forward(self, x): return {"y": (x * 3, "text")}
    def into(x, out): out[:4] = x[:4] * 3
    def cached(): return CACHE
    def total(x): return float(x.sum())
    def order(x): return np.argsort(-x)
    def nothing(x): return np.zeros_like(x)
    def whole(x): return np.round(x * 7)
    def same(x): return x
    def prepare(x): return x / 3
    def power(x, n): return x if n == 1 else x * power(x, n - 1)
"""
USES = """
    import numpy as np, pytest, kernels
    from kernels import *
    X = np.arange(1.0, 9.0) / 7
    close = np.testing.assert_allclose
    @pytest.mark.parametrize("f", [partial], ids=["partial"])
    def test_alias(f): close(f(X), 3 * X + 1)
    def test_ufunc(): close(ufunc(X) ** 3, X)
    def test_method(): close(Layer().forward(X)["y"][0], 3 * X)
    def test_number(): assert total(X) == pytest.approx(36 / 7)
    def test_recursion(): close(power(X, 3), X**3)
    def test_cache(): close(cached(), CACHE)
    def test_written():
        out = np.empty(8)
        into(X, out)
        close(out[:4], 3 * X[:4])
    def test_only_the_rest():
        x, out = X.copy(), np.ones(8)
        into(x, out)
        assert (x == X).all() and (out[4:] == 1).all()
    def test_integers(): assert order(X).tolist() == list(range(7, -1, -1))
    def test_all_zero(): assert not nothing(X).any()
    def test_exact(): close(whole(X), X * 7)
    def test_identity(): close(same(X), X)
    def test_prepared():
        x = prepare(X)
        close(closure(x), 3 * x, equal_nan=False)
    @pytest.fixture(scope="module")
    def shared(): return closure(X)
    def test_fixture(shared): close(shared, 3 * X)
    def test_fixture_again(shared): close(shared, 3 * X)
"""


def test_only_what_a_subject_writes_is_spoiled_and_only_where_that_changes_it(grade):
    names = "closure ufunc Layer.forward into cached total order nothing whole same prepare power"
    subjects = [f"--subject=kernels:{name}" for name in names.split()]
    outcome = grade({"kernels.py": SUBJECT_KINDS, "test_a.py": USES}, *subjects)
    assert {name: misses for name, misses in column(outcome, "misses").items() if misses} == {"only_the_rest": ALL}
    notices = {name: kernels[-1]["notices"] for name, kernels in column(outcome, "kernels").items()}
    assert {name: own for name, own in notices.items() if own != ALL} == {
        "only_the_rest": [],
        "integers": ["zeros", "one_element", "tail"],
        "all_zero": ["one_element", "tail", "nan"],
        "exact": [spoil for spoil in ALL if spoil != "lower_precision"],
        "identity": [],
    }
    assert column(outcome, "state")["identity"] == "nothing_to_spoil"
    assert {kernel["name"] for kernel in outcome.json["kernels"] if kernel["misses"]} == {"kernels:prepare"}


HAZARDS = """
    import ctypes, pathlib, subprocess, sys, time, unittest
    SEEN = []
    def test_crashes(x):
        if not (out := scale(x)).any(): ctypes.string_at(0)
        sharp(out[:10], 3 * x[:10])
    def test_hangs(x):
        if np.isnan(scale(x)).any(): time.sleep(600)
    def test_runs_once(x):
        SEEN.append(scale(x))
        assert len(SEEN) == 1
    def test_apart(x):
        is_graded = "fleet_runner.grade_plugin" in sys.modules
        pathlib.Path("graded" if is_graded else "real").write_text(str(scale(x)[0]))
        assert not pathlib.Path("real" if is_graded else "graded").exists()
    def test_elsewhere(): subprocess.run(["true"], check=True)
    def test_fails(x): sharp(scale(x), x)
    class TestOld(unittest.TestCase):
        def test_unittest(self): self.assertEqual(scale(np.float32(1.1)), np.float32(1.1) * np.float32(3))
"""


def test_no_spoil_touches_the_real_results(run):
    config = suite("unit", parts=1) + '[grade]\nscope = "all"\nsubjects = "kernels:scale"\n'
    outcome = run(config, {"kernels.py": KERNELS, "test_a.py": PRELUDE + HAZARDS})
    assert [name for name, status in outcome.test_statuses().items() if status != "passed"] == ["test_fails"], outcome
    tests = by_name(outcome.cell()["grade"]["tests"])
    assert tests["crashes"]["misses"] == ["one_element", "tail", "nan"]
    assert tests["hangs"]["misses"] == ALL[:-1]
    assert tests["unittest"]["kernels"][0]["notices"] == ALL
    assert (tests["runs_once"]["state"], tests["runs_once"]["kernels"][0]["notices"]) == ("unrepeatable", [])
    assert (tests["elsewhere"]["state"], tests["elsewhere"]["findings"]) == ("other_process", [])
    assert "fails" not in tests
    assert tests["apart"]["misses"] == ALL


def test_a_grading_that_breaks_blocks_only_if_it_was_to_block(run):
    breaks = "import os, sys\nif 'fleet_runner.grade_plugin' in sys.modules: os._exit(7)\n"
    files = {"kernels.py": KERNELS, "conftest.py": breaks, "test_a.py": "def test_a(): pass"}
    config = suite("unit") + '[grade]\nscope = "all"\n'
    outcome = run(config, files)
    assert (outcome.code, "status 7" in outcome.cell()["grade"]["troubles"][0]) == (0, True), outcome
    assert run(config + 'fail_on = "zeros"\n', files).cell()["status"] == "not_tested"


@pytest.mark.parametrize(
    ("body", "command", "status"),
    [
        ("np.allclose(scale(X), 3 * X) or pytest.xfail()", "python3 -m pytest", "failed"),
        ("SEEN.append(scale(X)); assert len(SEEN) == 1", "python3 -m pytest", "not_tested"),
        ("assert EARLY is not None", "python3 -m pytest", "not_tested"),
        ("scale(X)", "python3 -m unittest", "not_tested"),
    ],
)
def test_what_escapes_grading_does_not_pass_where_grading_is_to_block(run, body, command, status):
    tests = f"""
        import numpy as np, pytest, unittest
        from kernels import scale
        X, SEEN = np.ones(9), []
        EARLY = scale(X)
        class Test(unittest.TestCase):
            def test_a(self): {body}
    """
    config = suite("unit", command) + '[grade]\nscope = "all"\nsubjects = ["kernels:scale"]\nfail_on = "zeros"\n'
    assert run(config, {"kernels.py": KERNELS, "test_a.py": tests}).cell()["status"] == status


def test_a_change_is_graded_on_the_kernels_and_tests_that_it_touches(fleetctl, repository):
    def test_of(module):
        return f"import {module}\ndef test_{module}(): assert {module}.f() is not None\n"

    config = suite("unit") + '[grade]\nscope = "changes"\nsubjects = ["a:f", "b:f", "c:f"]\n'
    files = {f"{name}.py": "def f(): return 1.1\n" for name in "abc"}
    repository.commit(
        {"fleet.toml": CPU_ONLY + config, **files, **{f"test_{name}.py": test_of(name) for name in "abc"}}
    )
    assert fleetctl("run", repository.folder, "--json").cell()["grade"] is None
    repository.commit({"a.py": "def f(): return 1.2\n", "test_b.py": test_of("b") + "\n"})
    outcome = fleetctl("run", repository.folder, "--json", "--base=HEAD~")
    assert outcome.code == 0, outcome
    assert {name: test["misses"] for name, test in by_name(outcome.cell()["grade"]["tests"]).items()} == {
        "a": ALL,
        "b": ALL,
    }
    assert [kernel["name"] for kernel in outcome.cell()["grade"]["kernels"]] == ["a:f", "b:f"]
    summary = repository.folder.parent / "summary.md"
    actions = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    blocked = fleetctl("run", repository.folder, "--json", "--base=HEAD~", "--set=grade.fail_on=zeros", env=actions)
    assert (blocked.code, "test_a.py::test_a" in blocked.cell()["reason"]) == (1, True), blocked
    assert "| `a:f` | 1 | **0/1** |" in summary.read_text()


@pytest.mark.parametrize(
    ("config", "flag", "error"),
    [
        (suite("unit"), "--subject=kernels", "must be MODULE:FUNCTION"),
        (suite("unit"), "--subject=kernels:scael", "has no attribute 'scael'"),
        (suite("unit"), "--set=grade.fail_on=zeroes", "did you mean 'zeros'"),
        (op("double"), "--thorough", "only pytest suites"),
    ],
)
def test_bad_input_is_named(grade, config, flag, error):
    outcome = grade({"test_a.py": "def test_a(): pass", "ops.py": DOUBLE}, flag, config=config)
    assert (outcome.code, error in outcome.err) == (2, True), outcome


EXTENSION = """
    #include <Python.h>
    static PyObject* twice(PyObject* self, PyObject* x) { return PyNumber_Add(x, x); }
    static PyObject* version(PyObject* self, PyObject* none) { return PyLong_FromLong(3); }
    static PyMethodDef methods[] = {{"twice", twice, METH_O}, {"version", version, METH_NOARGS}, {0}};
    static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "native", 0, -1, methods};
    PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&module); }
"""


def test_an_extension_is_found_by_itself(grade):
    tests = """
        import numpy as np
        from native import twice, version
        def test_shape(): assert twice(np.full(3, 1.1)).shape == (version(),)
    """
    build = f"cc -shared -fPIC -I/usr/include/python3.{sys.version_info.minor} native.c -o native.so"
    outcome = grade({"native.c": EXTENSION, "test_a.py": tests}, config=suite("unit", build=build))
    assert {kernel["name"]: kernel["misses"] for kernel in outcome.json["kernels"]} == {"native:twice": ALL}, outcome


TRITON = """
    import torch, triton, triton.language as tl
    @triton.jit
    def times(x, by): return x * by
    def bench(call, quantiles): return call() or [1, 1, 1]
    @triton.autotune([triton.Config({"BLOCK": n}) for n in (64, 128)], ["n"], do_bench=bench)
    @triton.heuristics({"BY": lambda args: 3})
    @triton.jit
    def forward(x, out, n, BY: tl.constexpr, BLOCK: tl.constexpr):
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + at, times(tl.load(x + at, at < n), BY), at < n)
    @triton.jit
    def backward(grad, n):
        at = tl.arange(0, 128)
        tl.store(grad + at, tl.load(grad + at, at < n) * 3, at < n)
    class Triple(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            out = torch.empty_like(x)
            forward[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](x, out, len(x))
            return out
        @staticmethod
        def backward(context, grad):
            backward[(1,)](grad := grad.clone(), len(grad))
            return grad
    @torch.library.custom_op("own::halve", mutates_args=())
    def halve(x: torch.Tensor) -> torch.Tensor: return x / 2
    halve.register_autograd(lambda context, grad: grad / 2)
    library = torch.library.Library("own", "FRAGMENT")
    library.define("negate_(Tensor(a!) x) -> ()")
    library.impl("negate_", lambda x: x.neg_() is None or None, "CompositeExplicitAutograd")
    library.define("forgotten(Tensor x) -> Tensor")
"""
TORCH_TESTS = """
    import pytest, torch
    from torch.testing import assert_close
    from kernels import Triple, halve
    @pytest.fixture
    def x(): return torch.linspace(1, 2, 100).requires_grad_()
    def test_both(x):
        (out := Triple.apply(x)).backward(x.detach())
        assert_close((out, x.grad), (3 * x, 3 * x))
    def test_no_gradient(x):
        (out := Triple.apply(x)).backward(x.detach())
        assert_close(out, 3 * x)
    def test_op(x):
        (out := halve(x)).sum().backward()
        assert_close(out, x / 2)
    def test_narrow(x): assert_close(halve(x.bfloat16()), x.bfloat16() / 2)
    def test_itself(x):
        out = before = x.detach()
        torch.ops.own.negate_(out)
        assert torch.allclose(out.cpu(), before.cpu(), equal_nan=True)
    def test_stock(x): assert_close(torch.ops.aten.neg(x), -x)
"""


def test_triton_kernels_and_custom_ops_are_found_by_themselves(grade, current_torch):
    config = triton_suite("unit", {"TRITON_INTERPRET": "1"}, parts=1)
    orphan = "import triton\n@triton.jit\ndef orphan(x): pass\n"
    files = {"kernels.py": TRITON, "old.py": orphan, "test_a.py": TORCH_TESTS}
    outcome = grade(files, "--thorough", config=config, env=current_torch)
    assert outcome.code == 0, outcome
    misses = {"both": [], "no_gradient": ALL, "op": [], "narrow": [], "itself": ALL, "stock": []}
    assert column(outcome, "misses") == misses
    kernels = {
        name: {each["name"]: each["notices"] for each in own} for name, own in column(outcome, "kernels").items()
    }
    assert kernels["both"] == {"kernels.py:forward": ALL, "kernels.py:backward": ALL}
    assert kernels["no_gradient"] == {"kernels.py:forward": ALL, "kernels.py:backward": []}
    assert kernels["op"] == {"own::halve": ALL}
    assert kernels["narrow"] == {"own::halve": [spoil for spoil in ALL if spoil != "scale_1_percent"]}
    found = {name: findings for name, findings in column(outcome, "findings").items() if findings}
    assert found == {"itself": ["compares_with_itself"], "stock": ["launches_nothing"]}
    assert outcome.json["unlaunched"] == ["old.py:orphan", "own::forgotten"]
