"""How each op of ops.py is declared, and a word of the verdict that its fault should get. No tolerance is given."""

import collections
import shutil
from pathlib import Path

from tests.support.configs import op

ROWS = {"inputs": {"x": ["rows", "columns"]}, "dims": None}
PRODUCT = {"inputs": {"a": ["M", "K"], "b": ["K", "N"]}, "dims": None}
FAULTS = {
    "padding_lanes": ("layer_norm", "tolerance", ROWS | {"dims": {"rows": 4, "columns": 127}, "dtypes": ["float16"]}),
    "assumes_square": ("matmul", "tolerance", PRODUCT),
    "ignores_strides": ("double", "", ROWS),
    "assumes_alignment": ("double", "", ROWS),
    "index_of_32_bits": ("double", "", ROWS | {"layouts": ["vast"]}),
    "low_precision_sum": (
        "matmul",
        "tolerance",
        PRODUCT | {"dims": {"M": 32, "N": 32, "K": 4096}, "dtypes": ["bfloat16"]},
    ),
    "cancellation": ("variance", "tolerance", ROWS | {"dims": {"rows": 8, "columns": [100, 1000]}}),
    "empty_input": ("row_sum", "tolerance", ROWS),
    "partly_unwritten": ("double", "NaN", ROWS),
    "out_of_bounds": ("double", "wrote past the end", ROWS),
    "changes_input": ("double", "changed its input", ROWS),
    "wrong_option": ("double", "tolerance", ROWS | {"options": {"tile": [32, 64, 128]}}),
    "call_to_call": ("double", "tolerance", ROWS),
    "tf32": ("matmul", "tolerance", PRODUCT),
    "zeros_pass": ("softmax", "tolerance", ROWS | {"dims": {"rows": 4, "columns": 4096}, "dtypes": ["bfloat16"]}),
    "leaks": ("double", "leaks", ROWS),
}


def write_project(project, source, header, seeds=20, **more):
    """`source` is a file with a function for each fault."""
    entries = [
        op(
            f"{fault} {'sound' if sound else 'faulty'} {seed}",
            **{
                "module": f"ops:{fault}",
                "reference": f"refs:{reference}",
                "seed": seed,
                "values": None,
                "layouts": None,
            }
            | keys
            | {"options": keys.get("options", {}) | {"sound": [sound]}}
            | more,
        )
        for fault, (reference, _, keys) in FAULTS.items()
        for sound in (True, False)
        for seed in range(seeds)
    ]
    folder = project({"fleet.toml": header + "".join(entries)})
    shutil.copy(source, folder / "ops.py")
    shutil.copy(Path(__file__).with_name("refs.py"), folder)
    return folder


def find_wrong_verdicts(cells):
    by_op = collections.defaultdict(list)
    for cell in cells:
        by_op[cell["op"].partition("[")[0]].append(cell)
    wrong = []
    for name, own in by_op.items():
        fault, soundness, _ = name.split()
        caught = any(cell["status"] == "failed" and FAULTS[fault][1] in cell["reason"] for cell in own)
        if not (all(cell["status"] == "passed" for cell in own) if soundness == "sound" else caught):
            wrong += [
                (cell["op"], cell["status"], cell["reason"], (cell["failure"] or {}).get("case_id")) for cell in own
            ]
    return wrong
