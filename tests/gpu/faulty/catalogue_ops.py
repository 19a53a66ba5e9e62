"""The faults of tests/e2e/faults/catalogue.py and their sound twins, as Triton kernels."""

import itertools

import torch
import triton
import triton.language as tl

calls = itertools.count()
kept = []


@triton.jit
def _double(x, out, row_step, column_step, read, written, width, block: tl.constexpr, wide: tl.constexpr):
    row = tl.program_id(0)
    if wide:
        row = row.to(tl.int64)
    column = tl.program_id(1) * block + tl.arange(0, block)
    values = tl.load(x + row * row_step + column * column_step, column < read, other=0)
    tl.store(out + row * width + column, 2 * values, column < written)


def double(x, rows=None, written=None, strides=None, block=256, wide=True):
    out = x.new_empty(x.shape)
    width = x.shape[1]
    grid = (len(x) if rows is None else rows, triton.cdiv(width, block))
    if x.numel():
        _double[grid](x, out, *(strides or x.stride()), width, written or width, width, block=block, wide=wide)
    return out


@triton.jit
def _by_row(x, out, width, block: tl.constexpr, what: tl.constexpr, sound: tl.constexpr):
    column = tl.arange(0, block)
    at = tl.program_id(0) * width + column
    inside = column < width
    row = tl.load(x + at, inside, other=0).to(tl.float32)
    mean = tl.sum(row, 0) / width
    centred = tl.where(inside, row - mean, 0)
    if what == "layer_norm":
        if not sound:
            centred = row - mean
        tl.store(out + at, centred / tl.sqrt(tl.sum(centred * centred, 0) / width + 1e-5), inside)
    elif what == "variance":
        if sound:
            tl.store(out + tl.program_id(0), tl.sum(centred * centred, 0) / width)
        else:
            tl.store(out + tl.program_id(0), tl.sum(row * row, 0) / width - mean * mean)
    elif what == "sum":
        tl.store(out + tl.program_id(0), tl.sum(row, 0))
    else:
        powers = tl.where(inside, tl.exp(row - tl.max(tl.where(inside, row, -1e30), 0)), 0)
        tl.store(out + at, powers / tl.sum(powers, 0) * (1 if sound else 0), inside)


def by_row(x, what, sound):
    out = x.new_empty(len(x) if what in ("variance", "sum") else x.shape)
    if x.numel():
        _by_row[(len(x),)](x.contiguous(), out, x.shape[1], triton.next_power_of_2(x.shape[1]), what, sound)
    return out


@triton.jit
def _matmul(a, b, out, m, n, k, b_step, precision: tl.constexpr, narrow_sum: tl.constexpr):
    rows = (tl.program_id(0) * 32 + tl.arange(0, 32))[:, None]
    columns = (tl.program_id(1) * 32 + tl.arange(0, 32))[None, :]
    total = tl.zeros((32, 32), tl.float32)
    start = 0
    while start < k:
        inner = start + tl.arange(0, 32)
        left = tl.load(a + rows * k + inner[None, :], (rows < m) & (inner[None, :] < k), other=0)
        right = tl.load(b + inner[:, None] * b_step + columns, (inner[:, None] < k) & (columns < n), other=0)
        total += tl.dot(left.to(tl.float32), right.to(tl.float32), input_precision=precision)
        start += 32
        if narrow_sum:
            total = total.to(tl.bfloat16).to(tl.float32)
    tl.store(out + rows * n + columns, total, (rows < m) & (columns < n))


def matmul(a, b, b_step=None, precision="ieee", narrow_sum=False):
    (m, k), n = a.shape, b.shape[1]
    out = a.new_zeros(m, n)
    if m and n and k:
        grid = (triton.cdiv(m, 32), triton.cdiv(n, 32))
        _matmul[grid](a.contiguous(), b.contiguous(), out, m, n, k, b_step or n, precision, narrow_sum)
    return out


def padding_lanes(x, sound):
    return by_row(x, "layer_norm", sound)


def assumes_square(a, b, sound):
    return matmul(a, b, b_step=None if sound else min(len(a), b.shape[1]))


def ignores_strides(x, sound):
    return double(x, strides=None if sound else (x.shape[1], 1))


def assumes_alignment(x, sound):
    """As a load does that drops its address's low bits."""
    return double(x if sound else x.as_strided(x.shape, x.stride(), x.storage_offset() // 4 * 4))


def index_of_32_bits(x, sound):
    return double(x, wide=sound)


def low_precision_sum(a, b, sound):
    return matmul(a, b, narrow_sum=not sound)


def cancellation(x, sound):
    return by_row(x, "variance", sound)


def empty_input(x, sound):
    return x.new_zeros(len(x)) if sound and x.numel() == 0 else by_row(x, "sum", sound)


def partly_unwritten(x, sound):
    double(x)  # Freed at once, which leaves the right answer in memory.
    return double(x, rows=None if sound or len(x) < 64 else len(x) // 64 * 64)


def out_of_bounds(x, sound):
    flat = x.reshape(1, x.numel())
    return double(flat, written=None if sound else -(-x.numel() // 8) * 8).view(x.shape)


def changes_input(x, sound):
    result = double(x)
    if not sound:
        x[-1:, -1:] = 0
    return result


def wrong_option(x, tile, sound):
    out = double(x, block=tile)
    return out if sound else out * (torch.arange(x.shape[1], device=x.device) % tile < 64)


def call_to_call(x, sound):
    out = double(x)
    if not sound and next(calls) % 7 == 6:
        out[:1, :1] += 1
    return out


def tf32(a, b, sound):
    return matmul(a, b, precision="ieee" if sound else "tf32")


def zeros_pass(x, sound):
    return by_row(x, "softmax", sound)


def leaks(x, sound):
    kept.append(x.new_ones(512))
    del kept[: -4 if sound else 0]
    return double(x)
