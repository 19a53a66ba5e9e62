"""A short way to declare inputs, such as "x[rows,cols] i[picks]:index(cols)"."""

import re

# Upper ends are no multiple of a tile. A dim without a `min` is also tried empty.
DIMS = {
    "rows": {"max": 19},
    "width": {"max": 515},
    "batch": {"min": 1, "max": 3},
    "few": {"min": 1, "max": 17},
    "cols": {"min": 1, "max": 259},
    "many": {"min": 5, "max": 259},
    "long": {"min": 1, "max": 4099},
    "sample": {"min": 2, "max": 4099},
    "short": {"min": 2, "max": 13},
    "picks": {"min": 1, "max": 37},
    "M": {"min": 1, "max": 19},
    "N": {"min": 1, "max": 21},
    "K": {"min": 1, "max": 2053},
    "inner": {"min": 1, "max": 67},
    "side": {"min": 2, "max": 19},
    "C": {"min": 1, "max": 9},
    "filters": {"min": 1, "max": 5},
    "D": {"min": 4, "max": 7},
    "H": {"min": 4, "max": 13},
    "W": {"min": 4, "max": 37},
    "queries": {"min": 1, "max": 35},
    "keys": {"min": 1, "max": 131},
    "head": {"min": 8, "max": 40, "multiple_of": 8},
    "half": {"min": 1, "max": 35},
    "even": "2 * half",
}
KINDS = {
    "positive": {"range": [0.1, 8]},
    "unit": {"range": [0.02, 0.98]},
    "signed": {"range": [-1, 1]},
    "near_one": {"range": [0.8, 1.25]},
    "above_one": {"range": [1.5, 8]},
    "angle": {"range": [-3.14, 3.14]},
    "mask": {"dtype": "bool"},
    "int8": {"dtype": "int8", "range": [-127, 127]},
}


def declared(signature):
    """The `inputs` and `dims` of an [[ops]] entry."""
    inputs, dims = {}, {}
    for name, axes, kind, bound in re.findall(r"(\w+)\[([\w,]+)\](?::(\w+)(?:\((\w+)\))?)?", signature):
        shape = [int(axis) if axis.isdigit() else axis for axis in axes.split(",")]
        values = {"dtype": "int64", "range": [0, f"{bound} - 1"]} if kind == "index" else KINDS[kind] if kind else {}
        inputs[name] = {"shape": shape, **values}
        dims.update({axis: DIMS[axis] for axis in shape if isinstance(axis, str)})
    if "even" in dims:
        dims["half"] = DIMS["half"]
    return {"inputs": inputs, "dims": dims}
