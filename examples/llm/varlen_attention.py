"""Flash attention over sequences that lie end to end.

The faulty one takes the last sequence to end with the buffer, and so attends to padding.
"""

import functools

import torch
import triton
import triton.language as tl


@triton.jit
def _attend(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    cu_seqlens: tl.tensor,
    out: tl.tensor,
    rows: int,
    heads: tl.constexpr,
    width: tl.constexpr,
    tile: tl.constexpr,
    fault: tl.constexpr,
) -> None:
    sequence, head = tl.program_id(1), tl.program_id(2)
    start, end = tl.load(cu_seqlens + sequence), tl.load(cu_seqlens + sequence + 1)
    if fault:
        end = tl.where(sequence == tl.num_programs(1) - 1, rows, end)
    row = start + tl.program_id(0) * tile + tl.arange(0, tile)
    if start + tl.program_id(0) * tile < end:
        column = head * width + tl.arange(0, width)
        own = row[:, None] * heads * width + column
        queries = tl.load(q + own, row[:, None] < end, other=0.0)
        top = tl.full([tile], -float("inf"), tl.float32)
        total, mixed = tl.zeros([tile], tl.float32), tl.zeros([tile, width], tl.float32)
        for first in range(start, end, tile):
            other = first + tl.arange(0, tile)
            at = other[:, None] * heads * width + column
            keys = tl.load(k + at, other[:, None] < end, other=0.0)
            values = tl.load(v + at, other[:, None] < end, other=0.0)
            scores = tl.dot(queries, tl.trans(keys), input_precision="ieee") * width**-0.5
            scores = tl.where(other < end, scores, -float("inf"))
            higher = tl.maximum(top, tl.max(scores, 1))
            weights, fade = tl.exp(scores - higher[:, None]), tl.exp(top - higher)
            top, total = higher, total * fade + tl.sum(weights, 1)
            mixed = mixed * fade[:, None] + tl.dot(weights.to(values.dtype), values, input_precision="ieee")
        tl.store(out + own, mixed / total[:, None], row[:, None] < end)


def varlen_attention(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, cu_seqlens: torch.Tensor, longest: int, fault: bool = False
) -> torch.Tensor:
    tensors = [each.contiguous() for each in (q, k, v, cu_seqlens)]
    out = torch.empty_like(tensors[0])
    _attend[triton.cdiv(longest, 32), len(cu_seqlens) - 1, q.shape[1]](*tensors, out, *q.shape, 32, fault)
    return out


faulty = functools.partial(varlen_attention, fault=True)
