"""Verdicts on a real GPU: over 100 comparisons of unchanged kernels, and some of kernels that do a little more work.

The baseline is the usual rule, applied to the same samples: Mann-Whitney p < 0.05.
"""

import re
import shutil
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.configs import op
from tests.support.programs import Cluster, write_files
from tests.support.timed_kernels import SOURCE, pin_as_base, timed_kernel

OPS = ["softmax", "gelu"]
SHAPES = {
    "rows": [64, 200, 512, 1024],
    "columns": [100, 128, 256, 384, 500, 512, 768, 1000, 1024, 1280, 1536, 2000, 2048],
}


def describe(title, outcome):
    assert outcome.code in (0, 1, 3), outcome.err
    cells = outcome.json["cells"]
    results = [result for cell in cells for result in cell["benchmarks"]]
    verdicts = Counter(result["verdict"] for result in results)
    usual = verdicts.most_common()[0][0]
    odd = [(each["name"], each["verdict"], round(each["change"], 4)) for each in results if each["verdict"] != usual]
    changes = sorted(result["change"] for result in results)
    medians = sorted(result["head"]["median"] for result in results)
    print(
        f"{title}: {len(results)} comparisons in {len(cells)} cells: {dict(verdicts)}",
        f"times from {medians[0]:.1f} to {medians[-1]:.1f} us; changes from {changes[0]:+.1%} to {changes[-1]:+.1%}",
        f"{statistics.mean(result['head']['processes'] for result in results):.1f} processes a side",
        f"{sum(cell['timing_seconds'] for cell in cells) / len(results):.2f} GPU seconds per comparison",
        f"GPU seconds of each cell: {[round(cell['timing_seconds'], 1) for cell in cells]}",
        f"not as most: {odd}",
        f"Mann-Whitney p < 0.05 in {sum(result['mann_whitney_p'] < 0.05 for result in results)}",
        f"notes: {dict(Counter(note for result in results for note in result['notes']))}",
        sep="\n  ",
        flush=True,
    )
    return results


def compare(cluster, folder, change):
    flags = pin_as_base(cluster, folder)
    process = cluster.fleetctl.start("submit", write_files(folder, change), "--json", *flags)
    return cluster.fleetctl.finish(process, patience=3600)


def compare_unchanged(cluster, folder):
    shutil.copytree(Path(__file__).with_name("matrix"), folder)
    keys = {"frameworks": ["pytorch"], "inputs": {"x": ["rows", "columns"]}, "dims": {"rows": 7, "columns": 17}}
    keys |= {
        "tolerances": {"float32": {"atol": 1e-3, "rtol": 1e-3}},
        "benchmark": {"cases": SHAPES, "reference": False},
    }
    write_files(folder, {"fleet.toml": "".join(op(name, reference=f"refs:{name}", **keys) for name in OPS)})
    return describe("unchanged", compare(cluster, folder, {"edit.txt": "makes it another snapshot"}))


LOOPS = [size << 19 for size in range(1, 11)]
STREAMS = [size << 22 for size in range(2, 7)]
# The config, and the line that the head has in place of the base's.
EDITS = {
    "lone and unchanged": ("".join(timed_kernel(f"lone{i}", 1 << (19 + i), "iterate") for i in range(3)), "PASSES = 2"),
    "lone, 5% more rounds": (
        "".join(timed_kernel(f"lone{i}", 1 << (19 + i), "iterate") for i in range(3)),
        "ROUNDS = 2100",
    ),
    "3% more rounds": (timed_kernel("iterate", LOOPS), "ROUNDS = 2060"),
    "3% more bytes": (timed_kernel("stream", STREAMS), "SPARE_PERCENT = 6"),
    "1% more rounds, with min_effect at 0.5%": (timed_kernel("iterate", LOOPS[:5], min_effect=0.005), "ROUNDS = 2020"),
}


def compare_edit(cluster, folder, title):
    config, line = EDITS[title]
    write_files(folder, {"fleet.toml": config, "kernels.py": SOURCE})
    edited = re.sub(rf"^{line.split()[0]} = .*", line, SOURCE, flags=re.MULTILINE)
    return describe(title, compare(cluster, folder, {"kernels.py": edited}))


def main():
    """The arguments choose comparisons, by how their titles begin."""
    titles = [title for title in ("unchanged", *EDITS) if title.startswith(tuple(sys.argv[1:]) or "")]
    is_wrong = False
    with tempfile.TemporaryDirectory() as name, Cluster(Path(name)) as cluster:
        cluster.start_agent("gpu", "--device", "cuda:0")
        print("GPU:", cluster.get("/agents")["agents"][0]["devices"][0]["product"])
        for number, title in enumerate(titles):
            folder = Path(name, f"project{number}")
            results = compare_edit(cluster, folder, title) if title in EDITS else compare_unchanged(cluster, folder)
            wrong = {"slower", "faster"} if "unchanged" in title else {"faster"}
            is_wrong |= any(result["verdict"] in wrong for result in results)
    return int(is_wrong)


if __name__ == "__main__":
    sys.exit(main())
