"""Kernels on CUDA's fast intrinsics, which Triton's interpreter does not have."""

import triton.language as tl
from triton.language.extra import libdevice

from .common import BLOCK, MINUS_INF, blocks, kernel, load, load_logits
from .rotary import own_pairs, rotate


@kernel
def silu_kernel(x, y, size):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = load(x + at, at < size)
    tl.store(y + at, libdevice.fast_dividef(values, 1.0 + libdevice.fast_expf(-values)), mask=at < size)


def silu(x):
    y = x.new_empty(x.shape)
    silu_kernel[(blocks(x.numel()),)](x.contiguous(), y, x.numel())
    return y


@kernel
def logsumexp_kernel(x, y, columns):
    row = tl.program_id(0)
    tops = tl.full((BLOCK,), MINUS_INF, tl.float32)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        tops = tl.maximum(tops, load_logits(x + row * columns + at, at < columns))
    top = tl.max(tops, 0)
    lanes = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        lanes += libdevice.fast_expf(load_logits(x + row * columns + at, at < columns) - top)
    tl.store(y + row, top + libdevice.fast_logf(tl.sum(lanes, 0)))


def logsumexp(x):
    y = x.new_empty(len(x))
    logsumexp_kernel[(len(x),)](x.contiguous(), y, x.shape[1])
    return y


@kernel
def rope_kernel(x, positions, frequencies, y, pairs, heads, half):
    at, token, place, inside = own_pairs(pairs, heads, half)
    angle = tl.load(positions + token, mask=inside, other=0).to(tl.float32) * load(frequencies + place, inside)
    rotate(x + at, y + at, half, libdevice.fast_cosf(angle), libdevice.fast_sinf(angle), inside)


def rope(x, positions, frequencies):
    """With no tables: the angles' sines are computed as they are needed."""
    x, positions, frequencies = x.contiguous(), positions.contiguous(), frequencies.contiguous()
    y, pairs = x.new_empty(x.shape), x.numel() // 2
    rope_kernel[(blocks(pairs),)](x, positions, frequencies, y, pairs, x.shape[1], len(frequencies))
    return y
