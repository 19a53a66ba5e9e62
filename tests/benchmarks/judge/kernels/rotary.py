"""Rotary embedding of [tokens, heads, head_dim], which pairs each element with the one half a head further on."""

import torch
import triton
import triton.language as tl

from .common import BLOCK, blocks, kernel, load


@triton.jit
def own_pairs(pairs, heads, half):
    """This program's pairs: their first elements, their tokens, their places in a head, and which of them exist."""
    pair = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    place = pair % half
    return 2 * pair - place, pair // (heads * half), place, pair < pairs


@triton.jit
def rotate(x, y, half, cos, sin, inside):
    low = load(x, inside)
    high = load(x + half, inside)
    tl.store(y, low * cos - high * sin, mask=inside)
    tl.store(y + half, high * cos + low * sin, mask=inside)


@kernel
def rope_kernel(x, cos, sin, y, pairs, heads, half, direction):
    at, token, place, inside = own_pairs(pairs, heads, half)
    angle = token * half + place
    rotate(x + at, y + at, half, load(cos + angle, inside), direction * load(sin + angle, inside), inside)


def rotated(x, cos, sin, direction):
    y, pairs = x.new_empty(x.shape), x.numel() // 2
    rope_kernel[(blocks(pairs),)](x.contiguous(), cos, sin, y, pairs, x.shape[1], x.shape[2] // 2, direction)
    return y


class Rope(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, cos, sin):
        ctx.save_for_backward(cos, sin)
        return rotated(x, cos, sin, 1.0)

    @staticmethod
    def backward(ctx, dy):
        return rotated(dy, *ctx.saved_tensors, -1.0), None, None


def rope(x, cos, sin):
    return Rope.apply(x, cos.contiguous(), sin.contiguous())
