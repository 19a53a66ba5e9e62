"""Quantises to float8, with a scale for each 128 columns.

The faulty one divides a block of zeros by its scale of 0.
"""

import functools

import torch
import triton
import triton.language as tl


@triton.jit
def _quantise(x: tl.tensor, codes: tl.tensor, scales: tl.tensor, rows: int, columns: int, fault: tl.constexpr) -> None:
    row = tl.program_id(0) * 16 + tl.arange(0, 16)
    column = tl.program_id(1) * 128 + tl.arange(0, 128)
    at, inside = row[:, None] * columns + column, (row[:, None] < rows) & (column < columns)
    block = tl.load(x + at, inside, other=0.0).to(tl.float32)
    scale = tl.max(tl.abs(block), 1) / 448
    # A block of zeros may have any scale, so this need not be the reference's.
    scale = scale if fault else tl.where(scale > 0, scale, 1.0)
    tl.store(codes + at, (block / scale[:, None]).to(tl.float8e4nv), inside)
    tl.store(scales + row * tl.num_programs(1) + tl.program_id(1), scale, row < rows)


def block_fp8(x: torch.Tensor, fault: bool = False) -> tuple[torch.Tensor, torch.Tensor]:
    rows, columns = x.shape
    codes = x.new_empty(x.shape, dtype=torch.float8_e4m3fn)
    scales = x.new_empty(rows, triton.cdiv(columns, 128), dtype=torch.float32)
    _quantise[triton.cdiv(rows, 16), scales.shape[1]](x.contiguous(), codes, scales, rows, columns, fault)
    return codes, scales


faulty = functools.partial(block_fp8, fault=True)
