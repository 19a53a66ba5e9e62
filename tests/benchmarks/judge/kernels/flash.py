"""Flash attention over [batch, heads, length, head_dim], with its backward pass.

Weights and their gradients are rounded to the inputs' dtype before each product. A row's maximum and sum are saved
apart: folded into one logarithm, the sum would be lost beside scores in the millions.
"""

import torch
import triton
import triton.language as tl

from .common import LOG2_E, MINUS_INF, empty_float32, kernel, load

TILE = tl.constexpr(32)
WIDEST_HEAD = tl.constexpr(64)


@triton.jit
def tile_of(tensor, at, length, width):
    """Pointers to the rows `at` of this program's head, and their mask."""
    column = tl.arange(0, WIDEST_HEAD)[None, :]
    return tensor + (tl.program_id(1) * length + at[:, None]) * width + column, (at[:, None] < length) & (
        column < width
    )


@triton.jit
def load_tile(tensor, at, length, width):
    pointers, inside = tile_of(tensor, at, length, width)
    return tl.load(pointers, mask=inside, other=0.0)


@triton.jit
def store_tile(tensor, at, length, width, values):
    pointers, inside = tile_of(tensor, at, length, width)
    tl.store(pointers, values, mask=inside)


@triton.jit
def product(left, right):
    return tl.dot(left, right, input_precision="ieee")


@triton.jit
def masked_scores(q_tile, k_tile, i, j, keys, reach):
    """Query i sees the keys up to i + reach."""
    visible = (j[None, :] < keys) & (j[None, :] <= i[:, None] + reach)
    return tl.where(visible, product(q_tile, tl.trans(k_tile)), MINUS_INF)


@kernel
def forward_kernel(q, k, v, y, tops, totals, queries, keys, width, reach, scale):
    i = tl.program_id(0) * TILE + tl.arange(0, TILE)
    q_tile = load_tile(q, i, queries, width)
    top = tl.full((TILE,), MINUS_INF, tl.float32)
    total = tl.zeros((TILE,), tl.float32)
    mixed = tl.zeros((TILE, WIDEST_HEAD), tl.float32)
    for start in range(0, tl.minimum(keys, (tl.program_id(0) + 1) * TILE + reach), TILE):
        j = start + tl.arange(0, TILE)
        scores = masked_scores(q_tile, load_tile(k, j, keys, width), i, j, keys, reach)
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights = tl.exp2((scores - new_top[:, None]) * (scale * LOG2_E))
        fade = tl.exp2((top - new_top) * (scale * LOG2_E))
        total = total * fade + tl.sum(weights, 1)
        mixed = mixed * fade[:, None] + product(weights.to(q_tile.dtype), load_tile(v, j, keys, width))
        top = new_top
    store_tile(y, i, queries, width, mixed / total[:, None])
    tl.store(tops + tl.program_id(1) * queries + i, top, mask=i < queries)
    tl.store(totals + tl.program_id(1) * queries + i, total, mask=i < queries)


@triton.jit
def recomputed_weights(scores, tops, totals, i, queries, scale):
    row = tl.program_id(1) * queries + i
    top = load(tops + row, i < queries)
    total = tl.load(totals + row, mask=i < queries, other=1.0)
    return tl.exp2((scores - top[:, None]) * (scale * LOG2_E)) * (1.0 / total)[:, None]


@kernel
def dq_kernel(q, k, v, y, tops, totals, dy, dq, offsets, queries, keys, width, reach, scale):
    i = tl.program_id(0) * TILE + tl.arange(0, TILE)
    q_tile = load_tile(q, i, queries, width)
    dy_tile = load_tile(dy, i, queries, width)
    offset = tl.sum(dy_tile.to(tl.float32) * load_tile(y, i, queries, width).to(tl.float32), 1)
    tl.store(offsets + tl.program_id(1) * queries + i, offset, mask=i < queries)
    dq_tile = tl.zeros((TILE, WIDEST_HEAD), tl.float32)
    for start in range(0, tl.minimum(keys, (tl.program_id(0) + 1) * TILE + reach), TILE):
        j = start + tl.arange(0, TILE)
        k_tile = load_tile(k, j, keys, width)
        weights = recomputed_weights(masked_scores(q_tile, k_tile, i, j, keys, reach), tops, totals, i, queries, scale)
        dscores = weights * (product(dy_tile, tl.trans(load_tile(v, j, keys, width))) - offset[:, None])
        dq_tile += product(dscores.to(k_tile.dtype), k_tile)
    store_tile(dq, i, queries, width, dq_tile * scale)


@kernel
def dk_dv_kernel(q, k, v, tops, totals, offsets, dy, dk, dv, queries, keys, width, reach, scale):
    j = tl.program_id(0) * TILE + tl.arange(0, TILE)
    k_tile = load_tile(k, j, keys, width)
    v_tile = load_tile(v, j, keys, width)
    dk_tile = tl.zeros((TILE, WIDEST_HEAD), tl.float32)
    dv_tile = tl.zeros((TILE, WIDEST_HEAD), tl.float32)
    for start in range(tl.maximum(tl.program_id(0) * TILE - reach, 0), queries, TILE):
        i = start + tl.arange(0, TILE)
        q_tile = load_tile(q, i, queries, width)
        dy_tile = load_tile(dy, i, queries, width)
        offset = load(offsets + tl.program_id(1) * queries + i, i < queries)
        weights = recomputed_weights(masked_scores(q_tile, k_tile, i, j, keys, reach), tops, totals, i, queries, scale)
        dscores = weights * (product(dy_tile, tl.trans(v_tile)) - offset[:, None])
        dv_tile += product(tl.trans(weights.to(q_tile.dtype)), dy_tile)
        dk_tile += product(tl.trans(dscores.to(q_tile.dtype)), q_tile)
    store_tile(dk, j, keys, width, dk_tile * scale)
    store_tile(dv, j, keys, width, dv_tile)


def grid(tensor):
    batch, heads, length, _ = tensor.shape
    return triton.cdiv(length, TILE.value), batch * heads


class Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx, q, k, v, reach):
        *_, queries, width = q.shape
        if width > WIDEST_HEAD.value:
            raise ValueError(f"a head has at most {WIDEST_HEAD.value} elements")
        y, tops, totals = torch.empty_like(q), empty_float32(q, *q.shape[:3]), empty_float32(q, *q.shape[:3])
        ctx.scalars = queries, k.shape[2], width, reach, width**-0.5
        forward_kernel[grid(q)](q, k, v, y, tops, totals, *ctx.scalars)
        ctx.save_for_backward(q, k, v, y, tops, totals)
        return y

    @staticmethod
    def backward(ctx, dy):
        q, k, v, y, tops, totals = ctx.saved_tensors
        dy = dy.contiguous()
        dq, dk, dv, offsets = map(torch.empty_like, (q, k, v, tops))
        dq_kernel[grid(q)](q, k, v, y, tops, totals, dy, dq, offsets, *ctx.scalars)
        dk_dv_kernel[grid(k)](q, k, v, tops, totals, offsets, dy, dk, dv, *ctx.scalars)
        return dq, dk, dv, None


def attention(q, k, v):
    return Attention.apply(q.contiguous(), k.contiguous(), v.contiguous(), k.shape[2])


def causal_attention(q, k, v):
    return Attention.apply(q.contiguous(), k.contiguous(), v.contiguous(), 0)
