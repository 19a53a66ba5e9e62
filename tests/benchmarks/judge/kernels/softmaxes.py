"""Softmax and its relatives, along the rows of a matrix."""

import torch
import triton.language as tl

from .common import BLOCK, LOG2_E, MINUS_INF, kernel, load, load_logits, max_and_sum, tanh_by_sigmoid

WIDEST_ROW = tl.constexpr(1024)


def require_one_block(x):
    if x.shape[1] > WIDEST_ROW.value:
        raise ValueError(f"a row has at most {WIDEST_ROW.value} elements")


@kernel
def online_softmax_kernel(x, y, columns):
    first = tl.program_id(0) * columns
    top, total = max_and_sum(x + first, columns)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        values = load_logits(x + first + at, at < columns)
        tl.store(y + first + at, tl.exp(values - top) / total, mask=at < columns)


def online_softmax(x):
    x = x.contiguous()
    y = torch.empty_like(x)
    online_softmax_kernel[(len(x),)](x, y, x.shape[1])
    return y


@kernel
def softmax_kernel(x, y, columns, row_stride, column_stride):
    row = tl.program_id(0)
    at = tl.arange(0, WIDEST_ROW)
    scaled = load_logits(x + row * row_stride + at * column_stride, at < columns) * LOG2_E
    weights = tl.exp2(scaled - tl.max(scaled, 0))
    tl.store(y + row * columns + at, weights * (1.0 / tl.sum(weights, 0)), mask=at < columns)


@kernel
def softmax_backward_kernel(y, dy, dx, columns):
    inside = tl.arange(0, WIDEST_ROW) < columns
    at = tl.program_id(0) * columns + tl.arange(0, WIDEST_ROW)
    weights = load(y + at, inside)
    incoming = load(dy + at, inside)
    tl.store(dx + at, weights * (incoming - tl.sum(weights * incoming, 0)), mask=inside)


class Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        y = x.new_empty(x.shape)
        softmax_kernel[(len(x),)](x, y, x.shape[1], *x.stride())
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, dy):
        (y,) = ctx.saved_tensors
        dx = torch.empty_like(y)
        softmax_backward_kernel[(len(y),)](y, dy.contiguous(), dx, y.shape[1])
        return dx


def softmax(x):
    require_one_block(x)
    return Softmax.apply(x)


@kernel
def softcap_softmax_kernel(x, y, columns, cap):
    inside = tl.arange(0, WIDEST_ROW) < columns
    at = tl.program_id(0) * columns + tl.arange(0, WIDEST_ROW)
    capped = tl.where(inside, cap * tanh_by_sigmoid(load(x + at, inside) / cap), MINUS_INF)
    weights = tl.exp(capped - tl.max(capped, 0))
    tl.store(y + at, weights / tl.sum(weights, 0), mask=inside)


def softcap_softmax(x, cap):
    require_one_block(x)
    x = x.contiguous()
    y = torch.empty_like(x)
    softcap_softmax_kernel[(len(x),)](x, y, x.shape[1], float(cap))
    return y


@kernel
def log_softmax_kernel(x, y, columns):
    first = tl.program_id(0) * columns
    top, total = max_and_sum(x + first, columns)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        tl.store(y + first + at, load(x + first + at, at < columns) - top - tl.log(total), mask=at < columns)


@kernel
def log_softmax_backward_kernel(y, dy, dx, columns):
    first = tl.program_id(0) * columns
    lanes = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        lanes += load(dy + first + at, at < columns)
    total = tl.sum(lanes, 0)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        weights = tl.exp(load(y + first + at, at < columns))
        tl.store(dx + first + at, load(dy + first + at, at < columns) - weights * total, mask=at < columns)


class LogSoftmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        y = torch.empty_like(x)
        log_softmax_kernel[(len(x),)](x, y, x.shape[1])
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, dy):
        (y,) = ctx.saved_tensors
        dx = torch.empty_like(y)
        log_softmax_backward_kernel[(len(y),)](y, dy.contiguous(), dx, y.shape[1])
        return dx


def log_softmax(x):
    return LogSoftmax.apply(x.contiguous())


@kernel
def logsumexp_kernel(x, y, columns):
    row = tl.program_id(0)
    top, total = max_and_sum(x + row * columns, columns)
    tl.store(y + row, top + tl.log2(total) * (1.0 / LOG2_E))


def logsumexp(x):
    y = x.new_empty(len(x))
    logsumexp_kernel[(len(x),)](x.contiguous(), y, x.shape[1])
    return y
