"""Triton kernels, each behind a function that allocates its output and launches it."""

import torch
import triton
import triton.language as tl


@triton.jit
def _scaled_add(x: tl.tensor, y: tl.tensor, out: tl.tensor, alpha: float, n: int, block: tl.constexpr) -> None:
    at = tl.program_id(0) * block + tl.arange(0, block)
    inside = at < n
    total = tl.load(x + at, inside).to(tl.float32) + alpha * tl.load(y + at, inside).to(tl.float32)
    tl.store(out + at, total, inside)


def scaled_add(x: torch.Tensor, y: torch.Tensor, alpha: float) -> torch.Tensor:
    x, y = x.contiguous(), y.contiguous()
    out = torch.empty_like(x)
    _scaled_add[(triton.cdiv(x.numel(), 1024),)](x, y, out, alpha, x.numel(), block=1024)
    return out


@triton.jit
def _softmax(x: tl.tensor, out: tl.tensor, columns: int, block: tl.constexpr) -> None:
    column = tl.arange(0, block)
    at = tl.program_id(0) * columns + column
    row = tl.load(x + at, column < columns, other=-float("inf")).to(tl.float32)
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, weights / tl.sum(weights, 0), column < columns)


def softmax(x: torch.Tensor) -> torch.Tensor:
    x = x.contiguous()
    out = torch.empty_like(x)
    _softmax[(x.shape[0],)](x, out, x.shape[1], block=triton.next_power_of_2(x.shape[1]))
    return out
