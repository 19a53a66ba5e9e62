"""Short ways to write the configs that tests need."""

import json

CPU_ONLY = '[matrix]\narchs = ["cpu"]\n'
DOUBLE = "def double(x): return 2 * x\ndef reference(x): return x + x\n"


def toml_value(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{json.dumps(key)} = {toml_value(each)}" for key, each in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def op(name, **keys):
    """An [[ops]] entry for ops.py's function of that name, on a vector `x`. A key given as None is left out."""
    defaults = {"module": f"ops:{name}", "reference": "ops:reference", "inputs": {"x": ["n"]}, "dims": {"n": [1, 5]}}
    entries = {"name": name, **defaults, **keys}
    lines = [f"{key} = {toml_value(value)}\n" for key, value in entries.items() if value is not None]
    return "[[ops]]\n" + "".join(lines)


def timed_op(name, benchmark=None, **keys):
    """With one benchmark, "n=8". Only a change of a half counts, which no busy machine makes of a sleep."""
    return op(name, benchmark={"cases": {"n": 8}, "min_effect": 0.5, "reference": False, **(benchmark or {})}, **keys)


def sleepers(**milliseconds):
    """Ops that double their input, each after a sleep."""
    lines = [f"def {name}(x): time.sleep({each / 1000}); return 2 * x\n" for name, each in milliseconds.items()]
    return "import time\n" + DOUBLE + "".join(lines)


def kernel(name, **keys):
    """A [[kernels]] entry. A key given as None is left out."""
    lines = [f"{key} = {toml_value(value)}\n" for key, value in {"name": name, **keys}.items() if value is not None]
    return "[[kernels]]\n" + "".join(lines)
