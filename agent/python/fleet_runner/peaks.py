"""The best rates that a device reaches, which are the roofs of a roofline."""

from __future__ import annotations

import importlib
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from .arena import DTYPES
from .messages import Measured

REPEATS = 5
Work = Callable[[], Any]


def measure_peaks(dtype: str, on_gpu: bool) -> Measured:
    """By a large matrix product and a large copy. Zero for a dtype that has no such product."""
    if not DTYPES[dtype]["fraction_bits"] or DTYPES[dtype]["bytes"] < 2:
        return Measured()
    return _on_gpu(dtype) if on_gpu else _on_cpu("float64" if dtype == "float64" else "float32")


def _on_gpu(dtype: str) -> Measured:
    torch: Any = importlib.import_module("torch")

    def seconds(work: Work) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        work()  # Keeps the device busy while the timed launch is queued.
        start.record()
        work()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3

    matrix = torch.randn(4096, 4096, device="cuda").to(getattr(torch, dtype))
    source, target = torch.ones(2, 1 << 27, device="cuda")
    return _rates(seconds, len(matrix), [lambda: matrix @ matrix], lambda: target.copy_(source), 2 * 4 * source.numel())


def _on_cpu(dtype: str) -> Measured:
    def seconds(work: Work) -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    matrix = np.ones((512, 512), dtype)
    # With the reference BLAS, which is Debian's default, numpy's own loops are several times faster.
    products = [lambda: matrix @ matrix, lambda: np.einsum("ij,kj->ik", matrix, matrix)]
    source, target = np.ones((2, 1 << 25), np.float32)
    return _rates(seconds, len(matrix), products, lambda: np.copyto(target, source), 2 * source.nbytes)


def _rates(seconds: Callable[[Work], float], side: int, products: list[Work], copy: Work, moved: int) -> Measured:
    return Measured(
        flops_per_second=2 * side**3 / min(seconds(product) for product in products for _ in range(REPEATS)),
        bytes_per_second=moved / min(seconds(copy) for _ in range(REPEATS)),
    )
