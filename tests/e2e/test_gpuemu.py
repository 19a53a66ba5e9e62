"""gpuemu's configs and scripts, unchanged."""

import pytest

from tests.support.programs import REPOSITORY

WIRE = (REPOSITORY / "examples/gpuemu/scripts/wire.py").read_text()
DOUBLES = "import wire\nwire.write_output(2 * wire.read_inputs()['input'])\n"

# Every key of gpuemu's schema, in its own spellings.
EVERY_KEY = """
[project]
name = "every-key"
version = "2.0"
framework = "jax"

[validation]
dtypes = ["float32", "float16"]
check_nan = true
check_inf = false
seed = 7
[validation.tolerances]
float32 = 1e-4

[[ops]]
name = "scripted"
reference = "scripts/ref.py"
op_script = "scripts/op.py"
input_names = ["input"]
execution_mode = "script_based"
frameworks = ["pytorch", "tensorflow"]
[ops.tolerances]
float16 = 1e-2
[ops.invariants]
non_negative = false
shape_preserved = true
no_nan = true
no_inf = true

[[ops]]
name = "reference_only"
reference = "scripts/absent.py"
execution_mode = "daemon_side"

[[kernels]]
name = "native"
source = "absent.cu"
reference = "scripts/ref.py"
[kernels.tolerances]
float32 = 1e-3
[kernels.invariants]
no_nan = true
[kernels.artifact_checks]
max_registers = 40
max_spills = 1
max_local_memory = 8
required_patterns = ["ld.global"]
forbidden_patterns = ["ld.local"]

[policies]
fail_on_regression = false
warn_threshold = 0.2

[ci]
quick_dtypes = ["float16"]
thorough_timeout = 900
parallel_jobs = 2
"""


@pytest.fixture
def run_scripts(fleetctl, project):
    def run(scripts, keys="cases = 3\n"):
        config = "".join(
            f'[[ops]]\nname = "{name}"\nop_script = "scripts/{name}.py"\nreference = "scripts/ref.py"\n{keys}'
            for name in scripts
            if name != "ref"
        )
        files = {f"scripts/{name}.py": text for name, text in {"wire": WIRE, "ref": DOUBLES, **scripts}.items()}
        return fleetctl("run", project({"gpuemu.toml": config, **files}), "--json", "--arch", "cpu")

    return run


def test_every_key_loads_and_only_what_ran_passes(fleetctl, project):
    files = {"gpuemu.toml": EVERY_KEY, "scripts/wire.py": WIRE, "scripts/op.py": DOUBLES, "scripts/ref.py": DOUBLES}
    outcome = fleetctl("run", project(files), "--json", "--quick", "--arch", "cpu")
    assert outcome.code == 3
    assert outcome.statuses == {"scripted": "passed", "reference_only": "not_tested", "native": "not_tested"}
    assert {cell["dtype"] for cell in outcome.json["cells"]} == {"float16"}
    assert "'execution_mode' is not applied" in outcome.err
    assert "[policies] is not applied without --base" in outcome.err


def test_a_script_sees_what_its_own_process_would(run_scripts):
    script = """
        import atexit, base64, json, os, sys, threading, time
        import numpy as np
        import wire
        assert __name__ == "__main__" and sys.argv == [__file__] and os.path.basename(__file__) == "op.py"
        assert not hasattr(wire, "seen")
        wire.seen = True
        request = json.loads(sys.stdin.buffer.read())
        tensor = request["inputs"]["input"]
        assert (tensor["shape"], tensor["strides"], tensor["dtype"]) == ([2, 3, 4], [12, 4, 1], "float32")
        assert request["kwargs"] == {"axis": "-1", "mode": "fast"}
        x = np.frombuffer(base64.b64decode(tensor["data"]), "<f4")
        reply = json.dumps({"outputs": {"y": {**tensor, "data": base64.b64encode(2 * x).decode()}}})
        threading.Thread(target=lambda: (time.sleep(0.05), os.write(1, reply[:9].encode()))).start()
        atexit.register(print, reply[9:])
        sys.exit()
    """
    outcome = run_scripts(
        {"op": script}, 'cases = 3\nvalues = "normal"\ninputs = { input = [2, 3, 4], axis = -1, mode = "fast" }\n'
    )
    assert (outcome.code, outcome.cell()["cases"]) == (0, 3), outcome


def test_a_script_that_goes_wrong_fails_with_the_cause(run_scripts):
    faults = {
        "wrong": (DOUBLES.replace("2 *", "3 *"), "outside the tolerance"),
        "exits": ("import sys; sys.exit('no kernel for this')", "exited with status 1: no kernel for this"),
        "fails_late": (DOUBLES + "raise SystemExit(4)", "exited with status 4"),
        "raises": ("1 / 0", "raised ZeroDivisionError"),
        "crashes": ("import os; os.abort()", "was killed by SIGABRT"),
        "silent": ("", "did not print one JSON document"),
        "chatty": ("print('debug')\n" + DOUBLES, "its stdout began 'debug"),
        "short": ("""print('{"shape": [4], "dtype": "float32", "data": "AAAAAA=="}')""", "gave 4 bytes"),
        "other": ("print('[1]')", "not a tensor"),
    }
    outcome = run_scripts({name: script for name, (script, _) in faults.items()})
    for name, (_, cause) in faults.items():
        assert outcome.statuses[name] == "failed", name
        assert cause in outcome.cell(name)["reason"]


def test_a_file_that_a_script_leaves_open_is_flushed(run_scripts):
    script = "import os, sys\nkept = sys.stdout = open(os.dup(1), 'w')\n" + DOUBLES + "sys.stdout = sys.__stdout__"
    assert run_scripts({"op": script}).code == 0


def test_a_script_that_cannot_decode_its_dtype_gets_a_hint(run_scripts):
    assert (
        "narrow the op's dtypes" in run_scripts({"op": DOUBLES, "ref": DOUBLES}, "dtypes = ['bf16']").cell()["notes"][0]
    )
    only_float32 = "import wire\nx = wire.read_inputs()['input']\nassert x.dtype == 'float32'\nwire.write_output(x + x)"
    scripts = {"op": DOUBLES, "ref": only_float32}
    assert "set reference_dtype" in run_scripts(scripts).cell()["notes"][0]
    assert run_scripts(scripts, "reference_dtype = 'float32'").code == 0


def test_an_all_nan_reference_script_is_an_error(run_scripts):
    nan = DOUBLES.replace("2 *", "float('nan') *")
    assert run_scripts({"op": nan, "ref": nan}).statuses == {"op": "error"}
