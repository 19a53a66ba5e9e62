"""Short ways to write the configs that tests need."""

import json

CPU_ONLY = '[matrix]\narchs = ["cpu"]\n'
PLAIN_CASES = {"values": ["normal"], "layouts": ["contiguous"]}
ALL_CASES = {"values": None, "layouts": None}
IN_PLACE = {"x": {"shape": ["n"], "in_place": True}}
DOUBLE = "def double(x): return 2 * x\ndef reference(x): return x + x\n"


def toml_value(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{json.dumps(key)} = {toml_value(each)}" for key, each in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def entry(table, keys):
    lines = [f"{key} = {toml_value(value)}\n" for key, value in keys.items() if value is not None]
    return f"[[{table}]]\n" + "".join(lines)


def op(name, **keys):
    """An [[ops]] entry for ops.py's function of that name, on plain vectors `x`. A key given as None is left out."""
    defaults = {"module": f"ops:{name}", "reference": "ops:reference", "inputs": {"x": ["n"]}, "dims": {"n": [1, 5]}}
    return entry("ops", {"name": name, **defaults, **PLAIN_CASES, **keys})


def suite(name, command="python3 -m pytest", **keys):
    return entry("suites", {"name": name, "command": command, **keys})


def timed_op(name, benchmark=None, **keys):
    """With one benchmark, "n=8". Only a change of a half counts, which no busy machine makes of a sleep."""
    return op(name, benchmark={"cases": {"n": 8}, "min_effect": 0.5, "reference": False, **(benchmark or {})}, **keys)


def sleepers(**milliseconds):
    """Ops that double their input, each after a sleep."""
    lines = [f"def {name}(x): time.sleep({each / 1000}); return 2 * x\n" for name, each in milliseconds.items()]
    return "import time\n" + DOUBLE + "".join(lines)


def kernel(name, **keys):
    """A [[kernels]] entry, on plain values. A key given as None is left out."""
    return entry("kernels", {"name": name, "values": ["normal"], **keys})
