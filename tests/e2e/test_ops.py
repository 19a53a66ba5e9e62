"""The forms that ops, references and builds take."""

import os
import sys

import pytest

from tests.support.configs import CPU_ONLY, DOUBLE, op
from tests.support.programs import REPOSITORY, write_files


@pytest.fixture
def submit(cluster, project):
    def submit_files(config, files, *arguments):
        if not cluster.is_connected("a"):
            cluster.start_agent("a", "--device", "cpu")
        return cluster.fleetctl("submit", project({"fleet.toml": CPU_ONLY + config, **files}), "--json", *arguments)

    return submit_files


@pytest.mark.parametrize("example", ["quickstart", "pytorch", "gpuemu"])
def test_examples_pass(fleetctl, example):
    outcome = fleetctl("run", REPOSITORY / "examples" / example, "--arch", "cpu")
    assert outcome.code == 0, outcome


def test_arguments_arrive_by_name_and_widened_for_the_reference(submit):
    ops = """
        def check(x, i, mask, scale, mode, flag, floats, integers):
            assert (x.dtype, i.dtype, mask.dtype) == (floats, integers, bool) and x.shape == (3, 6)
            assert (scale, mode, flag) == (float("inf"), 'a "b" é', True) and 0 <= i.min() <= i.max() < 3
            return x[i] * mask
        def gather(flag, mode, scale, mask, i, x): return check(x, i, mask, scale, mode, flag, "float16", "int8")
        def reference(**named): return check(**named, floats="float64", integers="int64")
    """
    inputs = {
        "x": ["n", "2 * n"],
        "i": {"shape": [50], "dtype": "int8", "range": [0, "n - 1"]},
        "mask": {"shape": [], "dtype": "bool", "fill": "ones"},
        "scale": 1.0,
        "mode": 'a "b" é',
        "flag": True,
    }
    config = op("gather", inputs=inputs, dims={"n": 3}, dtypes=["float16"])
    outcome = submit(config, {"ops.py": ops}, "--set", "ops.gather.inputs.scale=inf")
    assert (outcome.code, outcome.cell()["worst_error"]) == (0, 0), outcome


def test_outputs_of_every_form(submit):
    forms = {
        "pair": ("x + 1, x.argmax()", "x + 1, x.argmax()", "passed"),
        "named": ("{'a': x, 'b': -x}", "{'b': -x, 'a': x}", "passed"),
        "scalar": ("float(x.max())", "x.max()", "passed"),
        "strided": ("np.stack([x, -x]).T[::-1]", "np.stack([x, -x], 1)[::-1].copy()", "passed"),
        "second_wrong": ("x, x", "x, -x", "failed"),
        "one_missing": ("x", "x, x", "failed"),
        "truncated": ("x[:-1]", "x", "failed"),
        "none": ("None", "x", "failed"),
        "with_none": ("x, None", "x, None", "passed"),
        "complex": ("x * 1j", "1j * x", "passed"),
        "conjugate": ("x * 1j", "x * -1j", "failed"),
        "text": ("'x'", "x", "failed"),
    }
    ops = "import numpy as np\n" + "".join(
        f"def {name}(x): return {ours}\ndef {name}_ref(x): return {theirs}\n"
        for name, (ours, theirs, _) in forms.items()
    )
    outcome = submit("".join(op(name, reference=f"ops:{name}_ref") for name in forms), {"ops.py": ops})
    assert outcome.statuses == {name: status for name, (_, _, status) in forms.items()}
    assert outcome.cell("second_wrong")["reason"].startswith("output '1':")
    assert outcome.cell("none")["reason"] == "the op returned None, not a tensor"


def test_every_dtype_is_judged(submit):
    dtypes = ["f64", "f32", "f16", "bf16", "e4m3", "e5m2", "i64", "i32", "i16", "i8", "u64", "u32", "u16", "u8", "bool"]
    ops = "def same(x): return x.copy()\ndef flipped(x): return x[::-1]\ndef reference(x): return x"
    config = "".join(op(name, dtypes=dtypes, dims={"n": [100]}) for name in ("same", "flipped"))
    cells = submit(config, {"ops.py": ops}).json["cells"]
    assert [cell["status"] for cell in cells] == ["passed"] * len(dtypes) + ["failed"] * len(dtypes)
    assert "numpy has no bfloat16" in cells[3]["notes"][0]


@pytest.mark.parametrize(
    ("framework", "package", "tensor", "reverse"),
    [
        ("pytorch", "torch", "torch.Tensor", "x.flip(0)"),
        ("jax", "jax", "jax.Array", "x[::-1]"),
        ("tensorflow", "tensorflow", "tensorflow.Tensor", "x[::-1]"),
    ],
)
def test_frameworks_get_their_own_tensors(cluster, submit, framework, package, tensor, reverse):
    python = sys.executable if package == "torch" else os.environ.get("FLEET_TEST_FRAMEWORKS_PYTHON")
    if not python:
        pytest.skip("set FLEET_TEST_FRAMEWORKS_PYTHON to a Python that has JAX and TensorFlow")
    cluster.start_agent("a", "--device", "cpu", env={"FLEET_PYTHON": python})
    ops = f"""
        import {package}
        def good(x):
            assert isinstance(x, {tensor})
            print(x.dtype)
            return x + x, x
        def bad(x): return x + x, {reverse}
        def reference(x):
            assert isinstance(x, {tensor}) and "64" in str(x.dtype)
            return 2 * x, x
    """
    dtypes = ["float32", "bfloat16", "float16", "float64", "int32"]
    config = "".join(op(name, frameworks=[framework], dtypes=dtypes, dims={"n": [0, 9]}) for name in ("good", "bad"))
    outcome = submit(config, {"ops.py": ops})
    assert [cell["status"] for cell in outcome.json["cells"]] == ["passed"] * 5 + ["failed"] * 5, outcome
    for attempt in cluster.attempts(outcome.json["id"]):
        assert attempt["op"] == "bad" or attempt["dtype"] in attempt["log"]


def test_an_op_runs_under_each_framework_that_it_lists(submit):
    ops = DOUBLE + "def numpy_only(x): return 2 * x.copy()"
    config = "".join(op(name, frameworks=["numpy", "pytorch"]) for name in ("double", "numpy_only"))
    outcome = submit(config, {"ops.py": ops})
    assert (outcome.statuses["double"], outcome.cell("double")["cases"]) == ("passed", 4)
    assert outcome.cell("numpy_only")["reason"].startswith("with pytorch: the op raised AttributeError")


def test_make_inputs_gives_both_sides_the_same_rounded_values(submit):
    ops = """
        def make(rng, n, x): return {"x": abs(x), "y": rng.standard_normal(n), "k": n}
        def same(x, y, k):
            assert x.min() >= 0 and y.dtype == "float16" and k == len(y)
            return y
        def reference(x, y, k): return y
    """
    outcome = submit(op("same", make_inputs="ops:make", dtypes=["float16"], tolerances={"f16": 0}), {"ops.py": ops})
    assert (outcome.code, outcome.cell()["worst_error"]) == (0, 0), outcome


def test_code_is_found_however_it_is_laid_out(submit):
    files = {
        "ops.py": DOUBLE,
        "src/pkg/__init__.py": "",
        "src/pkg/factor.py": "TWO = 2",
        "src/pkg/kernels.py": "from .factor import TWO\ndef by_name(x): return TWO * x",
        "one/kernel.py": "import helper\ndef f(x): return helper.TWO * x",
        "one/helper.py": "TWO = 2",
        "two dir/kernel.py": "import helper\ndef f(vector): return helper.FOUR * vector / 2",
        "two dir/helper.py": "FOUR = 4",
        "json.py": "def f(x): return 2 * x",
    }
    modules = ["pkg.kernels:by_name", "pkg.kernels.by_name", "src/pkg/kernels.py:by_name"]
    modules += ["one/kernel.py:f", "two dir/kernel.py:f", "json.py:f"]
    config = op("by_name", module="pkg.kernels") + "".join(op(f"m{i}", module=each) for i, each in enumerate(modules))
    outcome = submit('[project]\npython_path = [".", "src"]\n[ci]\nparallel_jobs = 1\n' + config, files)
    assert outcome.code == 0, outcome
    assert [cell["notes"] for cell in outcome.json["cells"]] == [[]] * 7


def test_a_wrapped_callable_is_not_compared_with_itself(submit):
    ops = """
        import functools
        def scaled(factor):
            return lambda x: factor * x
        @functools.wraps(scaled(7))
        def decorated(x, inner=scaled(7)): return inner(x)
        closure, twin = scaled(2), scaled(2)
        partial = functools.partial(decorated)
    """
    config = "".join(op(name, reference=f"refs.py:{name}") for name in ("decorated", "closure", "partial"))
    config += op("twin", reference="ops:closure")
    config += op("added", reference="numpy:add", inputs={"a": ["n"], "b": ["n"]}, module="refs:added")
    outcome = submit(config, {"ops.py": ops, "refs.py": "from ops import *\ndef added(a, b): return a + b"})
    assert list(outcome.statuses.values()) == ["not_tested"] * 3 + ["passed"] * 2


@pytest.mark.parametrize(
    ("own", "installed", "status"),
    [
        ("src/mylib.py", "mylib.py", "error"),
        ("src/mylib/part.py", "mylib/part.py", "error"),
        ("backends/mylib/__init__.py", "mylib/__init__.py", "passed"),
    ],
)
def test_only_what_the_snapshot_could_install_counts_as_hidden(cluster, submit, tmp_path, own, installed, status):
    cluster.start_agent(
        "a", "--device", "cpu", env={"PYTHONPATH": str(write_files(tmp_path / "site", {installed: ""}))}
    )
    assert submit(op("double"), {"ops.py": "import mylib\n" + DOUBLE, own: ""}).cell()["status"] == status


def test_code_that_does_not_load_fails_with_the_cause(submit):
    files = {"ops.py": DOUBLE, "broken.py": "def f(x:\n"}
    outcome = submit(op("syntax", module="broken:f") + op("gone") + op("absent", module="nowhere:f"), files)
    assert set(outcome.statuses.values()) == {"failed"}
    assert 'File "broken.py", line 1' in outcome.cell("syntax")["failure"]["trace"]
    assert "ops has no 'gone'" in outcome.cell("gone")["reason"]
    assert "No module named 'nowhere'" in outcome.cell("absent")["reason"]


def test_an_installed_copy_cannot_hide_the_change(cluster, submit, tmp_path):
    installed = write_files(tmp_path / "site-packages", {"mylib/__init__.py": "def double(x): return 2 * x"})
    cluster.start_agent("a", "--device", "cpu", env={"PYTHONPATH": str(installed)})
    files = {
        "src/mylib/__init__.py": "def double(x): return 3 * x",
        "ops.py": DOUBLE + "def wrapped(x):\n import mylib\n return mylib.double(x)",
    }
    config = op("direct", module="mylib:double") + op("wrapped") + op("meant", module="mylib:double", external=True)
    outcome = submit(config, files)
    assert outcome.statuses == {"direct": "error", "wrapped": "error", "meant": "passed"}
    assert "outside the snapshot" in outcome.cell("direct")["reason"]
    assert "not from the snapshot's src/mylib" in outcome.cell("wrapped")["reason"]
    assert set(submit(config, files, "--set", "project.python_path=.,src").statuses.values()) == {"failed"}


BUILT = {"ops.py": DOUBLE + "def built(x): return int(open('factor').read()) * x"}


def build(command):
    return f"[build]\ncommand = '''{command}'''\nvariables = {{ TWO = '2' }}\n"


def test_a_build_runs_once_per_snapshot_and_arch(cluster, submit):
    agent = cluster.start_agent("a", "--device", "cpu")
    config = build("echo $FLEET_ARCH >> ~/.ccache/builds; echo $TWO > factor") + op(
        "built", dtypes=["f32", "f16", "f64"]
    )
    assert [submit(config, BUILT).code for _ in range(2)] == [0, 0]
    assert (agent.lasting.parent / ".ccache/builds").read_text() == "cpu\n"
    assert submit(config, {"edit": "1"}).code == 0
    assert (agent.lasting.parent / ".ccache/builds").read_text() == "cpu\ncpu\n"


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("echo 'k.cu:3: error: no' >&2; exit 2", "failed", "the build exited with status 2"),
        ("setsid sleep 600 & sleep 600", "timed_out", "build_timeout = 1 s"),
        ("kill -9 $$", "error", "was killed"),
        ("echo 'kill -9 $$' >dies; gcc -wrapper sh,dies -c -x c dies", "error", "was killed"),
        ("echo 'a:; kill -9 $$$$' | make -f -", "error", "was killed"),
        (
            "printf '#!/bin/sh\\nkill -9 $$' >gcc; chmod +x gcc; touch k.c; echo 'a:; ccache ./gcc -c k.c' | make -f -",
            "error",
            "was killed",
        ),
        (
            "printf 'rule a\\n command = sh dies; exit 1\\nbuild b: a\\n' >build.ninja; echo 'kill -9 $$' >dies; ninja",
            "error",
            "was killed",
        ),
        ("no-such-compiler", "error", "not installed"),
        ("echo 'k.cu:3: error'; ./biuld.sh", "failed", "status 127"),
    ],
)
def test_a_build_that_does_not_succeed_settles_every_cell_and_runs_once(cluster, submit, command, status, cause):
    agent = cluster.start_agent("a", "--device", "cpu")
    config = (
        "[ci]\nbuild_timeout = 1\n" + build(f"echo >> ~/.ccache/builds; {command}") + op("built", dtypes=["f32", "f16"])
    )
    cells = submit(config, BUILT).json["cells"]
    assert [(cell["status"], cause in cell["reason"]) for cell in cells] == [(status, True)] * 2
    assert (agent.lasting.parent / ".ccache/builds").read_text() == "\n"
    assert status != "failed" or "k.cu:3: error" in cells[1]["failure"]["trace"]


@pytest.mark.parametrize(
    ("mess", "builds"),
    [("os.makedirs('out/logs'); open('out/logs/a', 'x')", 1), ("open('factor', 'w').write('3')", 2)],
    ids=["adds files", "changes one"],
)
def test_what_an_op_writes_does_not_reach_the_next_run(cluster, submit, mess, builds):
    agent = cluster.start_agent("a", "--device", "cpu")
    ops = f"""{DOUBLE}
import functools, os
@functools.cache
def read_factor():
    factor = int(open('factor').read())
    {mess}
    return factor
def messy(x): return read_factor() * x
"""
    config = build("echo >> ~/.ccache/builds; echo 2 > factor") + op("messy", dims={"n": [1]})
    assert [submit(config, {"ops.py": ops}).code for _ in range(2)] == [0, 0]
    assert (agent.lasting.parent / ".ccache/builds").read_text() == "\n" * builds
