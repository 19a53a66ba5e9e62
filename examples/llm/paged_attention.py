"""One step of decoding over a paged cache.

The faulty one reads whole pages of values, and trusts a weight of 0 to hide what lies past a sequence's end.
"""

import functools

import torch
import triton
import triton.language as tl


@triton.jit
def _decode(
    q: tl.tensor,
    keys: tl.tensor,
    values: tl.tensor,
    table: tl.tensor,
    lengths: tl.tensor,
    out: tl.tensor,
    held: int,
    heads: tl.constexpr,
    width: tl.constexpr,
    page: tl.constexpr,
    fault: tl.constexpr,
) -> None:
    sequence, head = tl.program_id(0), tl.program_id(1)
    column, slot = tl.arange(0, width), tl.arange(0, page)
    own = (sequence * heads + head) * width + column
    query = tl.load(q + own).to(tl.float32) * width**-0.5
    length = tl.load(lengths + sequence)
    top, total, mixed = -float("inf"), 0.0, tl.zeros([width], tl.float32)
    for turn in range(tl.cdiv(length, page)):
        is_live = turn * page + slot < length
        at = ((tl.load(table + sequence * held + turn) * page + slot[:, None]) * heads + head) * width + column
        key = tl.load(keys + at, is_live[:, None], other=0.0).to(tl.float32)
        value = tl.load(values + at, is_live[:, None] | fault, other=0.0).to(tl.float32)
        scores = tl.where(is_live, tl.sum(key * query, 1), -float("inf"))
        higher = tl.maximum(top, tl.max(scores, 0))
        weights, fade = tl.exp(scores - higher), tl.exp(top - higher)
        top, total, mixed = (
            higher,
            total * fade + tl.sum(weights, 0),
            mixed * fade + tl.sum(weights[:, None] * value, 0),
        )
    tl.store(out + own, mixed / tl.maximum(total, 1.0))


def paged_attention(
    q: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    table: torch.Tensor,
    lengths: torch.Tensor,
    fault: bool = False,
) -> torch.Tensor:
    tensors = [each.contiguous() for each in (q, keys, values, table, lengths)]
    out = torch.empty_like(tensors[0])
    sequences, heads, width = q.shape
    _decode[sequences, heads](*tensors, out, table.shape[1], heads, width, keys.shape[1], fault)
    return out


faulty = functools.partial(paged_attention, fault=True)
