"""Verdicts on a real GPU: over 100 comparisons of unchanged kernels, and some of a kernel that does 5% more work.

The baseline is the usual rule, applied to the same samples: Mann-Whitney p < 0.05.
"""

import shutil
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.configs import op
from tests.support.programs import Cluster, write_files
from tests.support.timed_kernels import MORE_WORK, SOURCE, pin_as_base, timed_kernel

OPS = ["softmax", "gelu"]
SHAPES = {
    "rows": [64, 200, 512, 1024],
    "columns": [100, 128, 256, 384, 500, 512, 768, 1000, 1024, 1280, 1536, 2000, 2048],
}


def describe(title, outcome):
    assert outcome.code in (0, 1), outcome.err
    cells = outcome.json["cells"]
    results = [result for cell in cells for result in cell["benchmarks"]]
    verdicts = Counter(result["verdict"] for result in results)
    changes = sorted(result["change"] for result in results)
    medians = sorted(result["head"]["median"] for result in results)
    print(
        f"{title}: {len(results)} comparisons in {len(cells)} cells: {dict(verdicts)}",
        f"times from {medians[0]:.1f} to {medians[-1]:.1f} us; changes from {changes[0]:+.1%} to {changes[-1]:+.1%}",
        f"{statistics.mean(result['head']['processes'] for result in results):.1f} processes a side",
        f"{sum(cell['timing_seconds'] for cell in cells) / len(results):.2f} GPU seconds per comparison",
        f"Mann-Whitney p < 0.05 in {sum(result['mann_whitney_p'] < 0.05 for result in results)}",
        f"notes: {dict(Counter(note for result in results for note in result['notes']))}",
        sep="\n  ",
        flush=True,
    )
    return verdicts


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


def compare_more_work(cluster, folder):
    config = "".join(timed_kernel(f"iterate{i}", size << 19, "iterate") for i, size in enumerate([1, 4]))
    write_files(folder, {"fleet.toml": config, "kernels.py": SOURCE})
    return describe("5% more work", compare(cluster, folder, {"kernels.py": MORE_WORK}))


def main():
    with tempfile.TemporaryDirectory() as name, Cluster(folder := Path(name)) as cluster:
        cluster.start_agent("gpu", "--device", "cuda:0")
        print("GPU:", cluster.get("/agents")["agents"][0]["devices"][0]["product"])
        unchanged = compare_unchanged(cluster, folder / "unchanged")
        more_work = compare_more_work(cluster, folder / "more_work")
    is_quiet = unchanged["same"] + unchanged["inconclusive"] == sum(unchanged.values()) >= 100
    return 0 if is_quiet and more_work.keys() == {"slower"} else 1


if __name__ == "__main__":
    sys.exit(main())
