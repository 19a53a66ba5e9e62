"""Multiplies by int4 weights, which come two in a byte and have a scale for each 64.

The faulty one takes -8 for 8.
"""

import functools

import torch
import triton
import triton.language as tl


@triton.jit
def _multiply(
    x: tl.tensor,
    weights: tl.tensor,
    scales: tl.tensor,
    out: tl.tensor,
    rows: int,
    columns: int,
    depth: int,
    fault: tl.constexpr,
) -> None:
    row = (tl.program_id(0) * 16 + tl.arange(0, 16))[:, None]
    column = (tl.program_id(1) * 32 + tl.arange(0, 32))[None, :]
    total = tl.zeros([16, 32], tl.float32)
    for group in range(depth // 64):
        k = group * 64 + tl.arange(0, 64)
        byte = tl.load(weights + column * (depth // 2) + k[:, None] // 2, column < columns, other=0).to(tl.int32)
        code = byte >> k[:, None] % 2 * 4 & 15
        left = tl.load(x + row * depth + k, row < rows, other=0.0)
        right = tl.where(code > 7 + fault, code - 16, code).to(left.dtype)
        scale = tl.load(scales + column * (depth // 64) + group, column < columns, other=0.0)
        total += tl.dot(left, right, input_precision="ieee") * scale.to(tl.float32)
    tl.store(out + row * columns + column, total, (row < rows) & (column < columns))


def int4_gemm(x: torch.Tensor, weights: torch.Tensor, scales: torch.Tensor, fault: bool = False) -> torch.Tensor:
    out = x.new_empty(len(x), len(weights))
    grid = triton.cdiv(len(x), 16), triton.cdiv(len(weights), 32)
    _multiply[grid](x.contiguous(), weights.contiguous(), scales.contiguous(), out, *out.shape, x.shape[1], fault)
    return out


faulty = functools.partial(int4_gemm, fault=True)
