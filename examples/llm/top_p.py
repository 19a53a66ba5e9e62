"""Samples from the fewest likeliest tokens whose probabilities reach p.

The faulty one leaves out the token with which they reach it, unless that is the first.
"""

import functools

import torch
import triton
import triton.language as tl


@triton.jit
def _sample(
    probabilities: tl.tensor,
    out: tl.tensor,
    rows: int,
    tokens: int,
    p: float,
    seed: int,
    tile: tl.constexpr,
    width: tl.constexpr,
    fault: tl.constexpr,
) -> None:
    row, token = tl.program_id(0) * tile + tl.arange(0, tile), tl.arange(0, width)
    inside = (row[:, None] < rows) & (token < tokens)
    own = tl.load(probabilities + row[:, None] * tokens + token, inside, other=0.0).to(tl.float32)
    mine, other = own[:, :, None], own[:, None, :]
    is_ahead = (other > mine) | ((other == mine) & (token[None, None, :] < token[None, :, None]))
    ahead = tl.sum(tl.where(is_ahead, other, 0.0), 2)
    is_in = ((ahead + own <= p) | (ahead == 0) if fault else ahead < p) & (own > 0)
    point = tl.rand(seed, row) * tl.sum(tl.where(is_in, own, 0.0), 1)
    tl.store(out + row, tl.argmax(tl.where(is_in & (ahead <= point[:, None]), ahead, -1.0), 1), row < rows)


def top_p(probabilities: torch.Tensor, p: float, seed: int, fault: bool = False) -> torch.Tensor:
    rows, tokens = probabilities.shape
    out = probabilities.new_empty(rows, dtype=torch.int64)
    width = triton.next_power_of_2(tokens)
    tile = max(65536 // width**2, 1)
    _sample[(triton.cdiv(rows, tile),)](probabilities.contiguous(), out, rows, tokens, p, seed, tile, width, fault)
    return out


faulty = functools.partial(top_p, fault=True)
