"""How many cases of sound ops fail with no tolerance given, beside a fixed tolerance on the same ops.

Without arguments it runs the ops of sound/; given a project, such as matrix/, it runs that. It needs no GPU.
"""

import collections
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from tests.support.configs import CPU_ONLY, op
from tests.support.programs import Fleetctl, clean_environment

SEEDS = int(os.environ.get("SEEDS", "10"))
TARGET = 0.001
PYTHON = os.environ.get("FLEET_PYTHON", sys.executable)
SOUND = Path(__file__).with_name("sound")
SHAPES = {"inputs": {"x": ["rows", "columns"]}, "dims": {"rows": [1, 7, 64], "columns": [3, 17, 127, 1025, 4096]}}


def write_project(folder):
    shutil.copytree(SOUND, folder)
    config = CPU_ONLY + '[validation]\ndtypes = ["float32", "float16"]\n'
    for name in re.findall(r"^def (\w+)", (SOUND / "refs.py").read_text(), re.MULTILINE):
        in_torch = {"module": "scan:cumsum", "frameworks": "pytorch", "dtypes": ["float32", "float16", "bfloat16"]}
        in_torch["precision"] = "half_accumulation"
        config += op(
            name,
            reference=f"refs:{name}",
            values=None,
            layouts=None,
            **SHAPES,
            **(in_torch if name == "cumsum" else {}),
        )
    (folder / "fleet.toml").write_text(config)
    return folder


def count(fleetctl, project, preset):
    totals = collections.Counter()
    for seed in range(SEEDS):
        settings = ["--set", f"validation.seed={seed}", "--set", f"validation.tolerance_preset={preset}"]
        settings += ["--set", f"project.name=seed-{seed}"]  # Or a case that failed would count again.
        for cell in fleetctl.finish(fleetctl.start("run", project, "--json", *settings), patience=3600).json["cells"]:
            totals.update(cells=1, cases=cell["cases"], failed_cases=cell["failed_cases"])
            totals.update(cells_that_do_not_pass=cell["status"] != "passed")
            if preset == "auto" and cell["status"] != "passed":
                print(
                    cell["op"],
                    cell["dtype"],
                    cell["reason"],
                    cell["failure"] and cell["failure"]["case_id"],
                    cell["worst_error"],
                )
    print(f"{preset}: {dict(totals)}")
    return max(totals["failed_cases"], totals["cells_that_do_not_pass"]) / totals["cases"]


def main():
    with tempfile.TemporaryDirectory() as folder:
        project = Path(sys.argv[1]).resolve() if sys.argv[1:] else write_project(Path(folder) / "project")
        alarms = {
            preset: count(Fleetctl(clean_environment(Path(folder) / preset, FLEET_PYTHON=PYTHON)), project, preset)
            for preset in ("auto", "gpucheck")
        }
    return 1 if alarms["auto"] > TARGET else 0


if __name__ == "__main__":
    sys.exit(main())
