"""Dropout from a seed.

In the faulty one, every block draws the same random numbers. Each element alone is still dropped as often as it should.
"""

import functools

import torch
import triton
import triton.language as tl


@triton.jit
def _drop(x: tl.tensor, out: tl.tensor, n: int, p: float, seed: int, fault: tl.constexpr) -> None:
    lane = tl.arange(0, 1024)
    at = tl.program_id(0) * 1024 + lane
    is_kept = tl.rand(seed, lane if fault else at) >= p
    tl.store(out + at, tl.where(is_kept, tl.load(x + at, at < n).to(tl.float32) / (1 - p), 0.0), at < n)


def dropout(x: torch.Tensor, p: float, seed: int, fault: bool = False) -> torch.Tensor:
    x = x.contiguous()
    out = torch.empty_like(x)
    _drop[(triton.cdiv(x.numel(), 1024),)](x, out, x.numel(), p, seed, fault)
    return out


faulty = functools.partial(dropout, fault=True)
