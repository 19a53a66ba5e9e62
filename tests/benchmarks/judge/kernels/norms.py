"""Layer norm and RMS norm, along the rows of a matrix."""

import torch
import triton
import triton.language as tl

from .common import BLOCK, blocks, empty_float32, kernel, load, zeros_float32

ROWS_PER_PARTIAL_SUM = tl.constexpr(16)


@triton.jit
def two_pass_moments(x, columns):
    lanes = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        lanes += load(x + at, at < columns)
    mean = tl.sum(lanes, 0) / columns
    squares = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        centred = tl.where(at < columns, load(x + at, at < columns) - mean, 0.0)
        squares += centred * centred
    return mean, tl.sum(squares, 0) / columns


@triton.jit
def welford_moments(x, columns):
    """Each lane keeps running moments of its own, and the lanes are merged at the end."""
    counts = tl.zeros((BLOCK,), tl.float32)
    means = tl.zeros((BLOCK,), tl.float32)
    squares = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        values = load(x + at, at < columns)
        counts += tl.where(at < columns, 1.0, 0.0)
        step = tl.where(at < columns, values - means, 0.0)
        means += step / tl.maximum(counts, 1.0)
        squares += step * (values - means)
    mean = tl.sum(counts * means, 0) / columns
    return mean, tl.sum(squares + counts * (means - mean) * (means - mean), 0) / columns


@kernel
def layer_norm_kernel(x, weight, bias, y, means, scales, columns, eps, WELFORD: tl.constexpr):
    row = tl.program_id(0)
    first = row * columns
    if WELFORD:
        mean, variance = welford_moments(x + first, columns)
    else:
        mean, variance = two_pass_moments(x + first, columns)
    scale = tl.rsqrt(variance + eps)
    tl.store(means + row, mean)
    tl.store(scales + row, scale)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        inside = at < columns
        normal = (load(x + first + at, inside) - mean) * scale
        tl.store(y + first + at, normal * load(weight + at, inside) + load(bias + at, inside), mask=inside)


@kernel
def layer_norm_dx_kernel(x, weight, means, scales, dy, dx, columns):
    row = tl.program_id(0)
    first = row * columns
    mean = tl.load(means + row)
    scale = tl.load(scales + row)
    plain = tl.zeros((BLOCK,), tl.float32)
    along = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        inside = at < columns
        incoming = load(dy + first + at, inside) * load(weight + at, inside)
        plain += incoming
        along += incoming * ((load(x + first + at, inside) - mean) * scale)
    plain_mean = tl.sum(plain, 0) / columns
    along_mean = tl.sum(along, 0) / columns
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        inside = at < columns
        incoming = load(dy + first + at, inside) * load(weight + at, inside)
        normal = (load(x + first + at, inside) - mean) * scale
        tl.store(dx + first + at, (incoming - plain_mean - normal * along_mean) * scale, mask=inside)


@kernel
def layer_norm_partial_sums_kernel(x, means, scales, dy, dweight, dbias, rows, columns):
    part = tl.program_id(0)
    row = part * ROWS_PER_PARTIAL_SUM + tl.arange(0, ROWS_PER_PARTIAL_SUM)[:, None]
    column = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    at = row * columns + column[None, :]
    inside = (row < rows) & (column[None, :] < columns)
    incoming = load(dy + at, inside)
    normal = (load(x + at, inside) - load(means + row, row < rows)) * load(scales + row, row < rows)
    tl.store(dweight + part * columns + column, tl.sum(incoming * normal, 0), mask=column < columns)
    tl.store(dbias + part * columns + column, tl.sum(incoming, 0), mask=column < columns)


class LayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, bias, eps, welford):
        rows, columns = x.shape
        y, means, scales = torch.empty_like(x), empty_float32(x, rows), empty_float32(x, rows)
        layer_norm_kernel[(rows,)](x, weight, bias, y, means, scales, columns, eps, welford)
        ctx.save_for_backward(x, weight, means, scales)
        return y

    @staticmethod
    def backward(ctx, dy):
        x, weight, means, scales = ctx.saved_tensors
        rows, columns = x.shape
        parts = triton.cdiv(rows, ROWS_PER_PARTIAL_SUM.value)
        dy, dx = dy.contiguous(), torch.empty_like(x)
        dweight, dbias = empty_float32(x, parts, columns), empty_float32(x, parts, columns)
        layer_norm_dx_kernel[(rows,)](x, weight, means, scales, dy, dx, columns)
        layer_norm_partial_sums_kernel[(parts, blocks(columns))](x, means, scales, dy, dweight, dbias, rows, columns)
        return dx, dweight.sum(0).to(x.dtype), dbias.sum(0).to(x.dtype), None, None


def layer_norm(x, weight, bias, eps):
    return LayerNorm.apply(x.contiguous(), weight.contiguous(), bias.contiguous(), eps, False)


def layer_norm_welford(x, weight, bias, eps):
    return LayerNorm.apply(x.contiguous(), weight.contiguous(), bias.contiguous(), eps, True)


@kernel
def rms_norm_kernel(x, weight, y, scales, columns, eps):
    row = tl.program_id(0)
    first = row * columns
    squares = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        values = load(x + first + at, at < columns)
        squares += values * values
    scale = tl.rsqrt(tl.sum(squares, 0) / columns + eps)
    tl.store(scales + row, scale)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        inside = at < columns
        tl.store(y + first + at, load(x + first + at, inside) * scale * load(weight + at, inside), mask=inside)


@kernel
def rms_norm_backward_kernel(x, weight, scales, dy, dx, dweight, columns):
    row = tl.program_id(0)
    first = row * columns
    scale = tl.load(scales + row)
    along = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        inside = at < columns
        product = load(dy + first + at, inside) * (load(x + first + at, inside) * scale)
        tl.atomic_add(dweight + at, product, mask=inside, sem="relaxed")
        along += product * load(weight + at, inside)
    along_mean = tl.sum(along, 0) / columns
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        inside = at < columns
        incoming = load(dy + first + at, inside) * load(weight + at, inside)
        normal = load(x + first + at, inside) * scale
        tl.store(dx + first + at, (incoming - normal * along_mean) * scale, mask=inside)


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, eps):
        y, scales = torch.empty_like(x), empty_float32(x, len(x))
        rms_norm_kernel[(len(x),)](x, weight, y, scales, x.shape[1], eps)
        ctx.save_for_backward(x, weight, scales)
        return y

    @staticmethod
    def backward(ctx, dy):
        x, weight, scales = ctx.saved_tensors
        dx, dweight = torch.empty_like(x), zeros_float32(x, len(weight))
        rms_norm_backward_kernel[(len(x),)](x, weight, scales, dy.contiguous(), dx, dweight, x.shape[1])
        return dx, dweight.to(weight.dtype), None


def rms_norm(x, weight, eps):
    return RmsNorm.apply(x.contiguous(), weight.contiguous(), eps)


@triton.jit
def rounded_sum(x, residual, inside):
    """Rounded as it is stored, so that the norm is that of the stream which the next layer sees."""
    return (load(x, inside) + load(residual, inside)).to(x.dtype.element_ty).to(tl.float32)


@kernel
def add_rms_norm_kernel(x, residual, weight, y, stream, columns, eps):
    first = tl.program_id(0) * columns
    squares = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        values = rounded_sum(x + first + at, residual + first + at, at < columns)
        tl.store(stream + first + at, values, mask=at < columns)
        squares += values * values
    scale = 1.0 / tl.sqrt(tl.sum(squares, 0) / columns + eps)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        values = rounded_sum(x + first + at, residual + first + at, at < columns)
        tl.store(y + first + at, values * scale * load(weight + at, at < columns), mask=at < columns)


def add_rms_norm(x, residual, weight, eps):
    x, residual, weight = x.contiguous(), residual.contiguous(), weight.contiguous()
    y, stream = torch.empty_like(x), torch.empty_like(x)
    add_rms_norm_kernel[(len(x),)](x, residual, weight, y, stream, x.shape[1], eps)
    return y, stream
