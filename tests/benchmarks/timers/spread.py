"""How far two processes differ on an unchanged kernel: by our timer, by triton.testing.do_bench and by NVBench.

    python3 -m tests.benchmarks.timers.spread SECONDS [kernels.cu, built with -DWITH_NVBENCH and NVBench's main]

Each peer has its default settings, and its two processes run one after the other, as its users would run them.
"""

import ctypes
import functools
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from triton.testing import do_bench

from tests.benchmarks.timers.pairs import FORKS, time_pair

# Elements and rounds.
KERNELS = {"launch-bound": (1 << 16, 1), "memory-bound": (1 << 23, 1), "compute-bound": (1 << 19, 2000)}


def make_kernels(library):
    launch = ctypes.CDLL(library).launch

    def scale(x, rounds):
        y = torch.empty_like(x)
        source, target, stream = map(
            ctypes.c_void_p, (x.data_ptr(), y.data_ptr(), torch.cuda.current_stream().cuda_stream)
        )
        launch(source, target, len(x), rounds, stream)
        return y

    return {
        name: (functools.partial(scale, rounds=rounds), [torch.full((n,), 0.75, device="cuda")])
        for name, (n, rounds) in KERNELS.items()
    }


def by_ours(library):
    def trimmed_mean(samples):
        return statistics.mean(sorted(samples)[len(samples) // 10 : -(len(samples) // 10)])

    sides = time_pair(functools.partial(make_kernels, library)).values()
    return [[trimmed_mean(samples) for samples in side] for side in zip(*sides)]


def call_do_bench(library):
    return [1e3 * do_bench(functools.partial(function, *inputs)) for function, inputs in make_kernels(library).values()]


def by_do_bench(library):
    with FORKS.Pool(1) as process:
        return process.apply(call_do_bench, [library])


def by_nvbench(program, report):
    choices = [word for n, rounds in KERNELS.values() for word in ("-b", "0", "-a", f"n={n}", "-a", f"rounds={rounds}")]
    subprocess.run([program, "--json", report, *choices], check=True, stdout=subprocess.DEVNULL)
    return [
        1e6 * float(summary["data"][0]["value"])
        for benchmark in json.loads(report.read_text())["benchmarks"]
        for summary in benchmark["states"][0]["summaries"]
        if summary["tag"] == "nv/cold/time/gpu/mean"
    ]


def main():
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/kernels.so"
        source = Path(__file__).with_name("kernels.cu")
        subprocess.run(["nvcc", "-arch=native", "-shared", "-Xcompiler=-fPIC", "-o", library, source], check=True)
        timers = {"ours": lambda: by_ours(library), "do_bench": lambda: [by_do_bench(library) for _ in range(2)]}
        if sys.argv[2:]:
            timers["NVBench"] = lambda: [by_nvbench(sys.argv[2], Path(folder, "report.json")) for _ in range(2)]
        rounds, end = [], time.monotonic() + float(sys.argv[1])
        while time.monotonic() < end:
            rounds.append({name: timer() for name, timer in timers.items()})
    print(f"The median time, and the root mean square of the change between two processes, in {len(rounds)} pairs:")
    for place, kernel in enumerate(KERNELS):
        for name in timers:
            times = [(each[name][0][place], each[name][1][place]) for each in rounds]
            spread = math.sqrt(statistics.mean(math.log(second / first) ** 2 for first, second in times))
            print(f"  {kernel:14}{name:9}{statistics.median(first for first, _ in times):7.2f} us{spread:8.2%}")


if __name__ == "__main__":
    main()
