"""Attention of one query to a cache that is split between programs. Slots past a sequence's length are never read."""

import torch
import triton
import triton.language as tl

from .common import LOG2_E, MINUS_INF, empty_float32, kernel, load

SPLIT = tl.constexpr(64)
WIDEST_HEAD = tl.constexpr(64)


@kernel
def split_kernel(q, k, v, lengths, tops, totals, parts, heads, slots, width, scale):
    head = tl.program_id(0)
    begin = tl.program_id(1) * SPLIT
    length = tl.load(lengths + head // heads)
    if begin < length:
        slot = begin + tl.arange(0, SPLIT)
        column = tl.arange(0, WIDEST_HEAD)
        at = (head * slots + slot[:, None]) * width + column[None, :]
        inside = (slot[:, None] < length) & (column[None, :] < width)
        query = load(q + head * width + column, column < width) * (scale * LOG2_E)
        scores = tl.where(slot < length, tl.sum(load(k + at, inside) * query[None, :], 1), MINUS_INF)
        top = tl.max(scores, 0)
        weights = tl.exp2(scores - top)
        part = head * tl.num_programs(1) + tl.program_id(1)
        tl.store(tops + part, top)
        tl.store(totals + part, tl.sum(weights, 0))
        tl.store(parts + part * WIDEST_HEAD + column, tl.sum(weights[:, None] * load(v + at, inside), 0))


@kernel
def merge_kernel(lengths, tops, totals, parts, y, heads, splits, width):
    head = tl.program_id(0)
    column = tl.arange(0, WIDEST_HEAD)
    used = tl.cdiv(tl.load(lengths + head // heads).to(tl.int32), SPLIT)
    top = tl.full((), MINUS_INF, tl.float32)
    total = tl.full((), 0.0, tl.float32)
    mixed = tl.zeros((WIDEST_HEAD,), tl.float32)
    for part in range(head * splits, head * splits + used):
        part_top = tl.load(tops + part)
        new_top = tl.maximum(top, part_top)
        fade = tl.exp2(top - new_top)
        share = tl.exp2(part_top - new_top)
        total = total * fade + tl.load(totals + part) * share
        mixed = mixed * fade + tl.load(parts + part * WIDEST_HEAD + column) * share
        top = new_top
    tl.store(y + head * width + column, mixed / total, mask=column < width)


def decode_attention(q, k, v, lengths):
    batch, heads, slots, width = k.shape
    if width > WIDEST_HEAD.value:
        raise ValueError(f"a head has at most {WIDEST_HEAD.value} elements")
    q, k, v, lengths = q.contiguous(), k.contiguous(), v.contiguous(), lengths.contiguous()
    grid = batch * heads, triton.cdiv(slots, SPLIT.value)
    tops, totals, parts = empty_float32(q, *grid), empty_float32(q, *grid), empty_float32(q, *grid, WIDEST_HEAD.value)
    y = torch.empty_like(q)
    split_kernel[grid](q, k, v, lengths, tops, totals, parts, heads, slots, width, width**-0.5)
    merge_kernel[grid[:1]](lengths, tops, totals, parts, y, heads, grid[1], width)
    return y
