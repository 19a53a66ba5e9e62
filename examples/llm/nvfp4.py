"""Quantises to NVFP4: two codes in a byte, a float8 scale for each 16, and one float32 scale for all.

The faulty one divides by a block's scale before that is rounded to float8.
"""

import functools

import torch
import triton
import triton.language as tl


@triton.jit
def _encode(values: tl.tensor) -> tl.tensor:
    size = tl.abs(values)
    # A tie goes to the even code.
    code = (size > 0.25).to(tl.uint8) + (size >= 0.75) + (size > 1.25) + (size >= 1.75)
    code = code + (size > 2.5) + (size >= 3.5) + (size > 5)
    return code | (values < 0).to(tl.uint8) << 3


@triton.jit
def _quantise(
    x: tl.tensor, overall: tl.tensor, codes: tl.tensor, scales: tl.tensor, blocks: int, fault: tl.constexpr
) -> None:
    block = tl.program_id(0) * 64 + tl.arange(0, 64)
    pair, inside = block[:, None] * 8 + tl.arange(0, 8), block[:, None] < blocks
    first = tl.load(x + 2 * pair, inside, other=0.0).to(tl.float32) / tl.load(overall)
    second = tl.load(x + 2 * pair + 1, inside, other=0.0).to(tl.float32) / tl.load(overall)
    exact = tl.clamp(tl.max(tl.maximum(tl.abs(first), tl.abs(second)), 1) / 6, 0.015625, 448.0)
    rounded = exact.to(tl.float8e4nv)
    scale = (exact if fault else rounded.to(tl.float32))[:, None]
    tl.store(codes + pair, _encode(first / scale) | _encode(second / scale) << 4, inside)
    tl.store(scales + block, rounded, block < blocks)


def nvfp4(x: torch.Tensor, fault: bool = False) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    rows, columns = x.shape
    overall = x.abs().amax().float().clamp(min=1e-20) / (6 * 448)
    codes = x.new_empty(rows, columns // 2, dtype=torch.uint8)
    scales = x.new_empty(rows, columns // 16, dtype=torch.float8_e4m3fn)
    _quantise[(triton.cdiv(scales.numel(), 64),)](x.contiguous(), overall, codes, scales, scales.numel(), fault)
    return codes, scales, overall


faulty = functools.partial(nvfp4, fault=True)
