"""Sums by float32 atomics, whose order differs from call to call."""

import torch
import triton
import triton.language as tl

from .common import BLOCK, blocks, kernel, load, zeros_float32

ROWS_PER_ATOMIC = tl.constexpr(16)


@kernel
def sum_kernel(x, y, size, stride):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(y, tl.sum(load(x + at * stride, at < size), 0), sem="relaxed")


def total(x):
    y = zeros_float32(x)
    sum_kernel[(blocks(len(x)),)](x, y, len(x), x.stride(0))
    return y.to(x.dtype)


@kernel
def column_mean_kernel(x, y, rows, columns, row_stride, column_stride):
    row = tl.program_id(0) * ROWS_PER_ATOMIC + tl.arange(0, ROWS_PER_ATOMIC)[:, None]
    column = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    values = load(x + row * row_stride + column[None, :] * column_stride, (row < rows) & (column[None, :] < columns))
    tl.atomic_add(y + column, tl.sum(values, 0) / rows, mask=column < columns, sem="relaxed")


def column_mean(x):
    rows, columns = x.shape
    y = zeros_float32(x, columns)
    column_mean_kernel[(triton.cdiv(rows, ROWS_PER_ATOMIC.value), blocks(columns))](x, y, rows, columns, *x.stride())
    return y.to(x.dtype)


@kernel
def add_rows_kernel(source, index, target, columns):
    row = tl.program_id(0)
    at = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    values = load(source + row * columns + at, at < columns)
    tl.atomic_add(target + tl.load(index + row) * columns + at, values, mask=at < columns, sem="relaxed")


def add_rows(target, index, source):
    rows, columns = source.shape
    add_rows_kernel[(rows, blocks(columns))](source.contiguous(), index.contiguous(), target, columns)
    return target.to(source.dtype)


def scatter_add(base, index, source):
    return add_rows(base.to(torch.float32, copy=True).contiguous(), index, source)


@kernel
def gather_rows_kernel(table, index, y, columns):
    row = tl.program_id(0)
    at = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(table + tl.load(index + row) * columns + at, mask=at < columns)
    tl.store(y + row * columns + at, values, mask=at < columns)


class Embedding(torch.autograd.Function):
    @staticmethod
    def forward(ctx, table, index):
        columns = table.shape[1]
        y = table.new_empty(len(index), columns)
        gather_rows_kernel[(len(index), blocks(columns))](table, index, y, columns)
        ctx.save_for_backward(index)
        ctx.table_shape = table.shape
        return y

    @staticmethod
    def backward(ctx, dy):
        (index,) = ctx.saved_tensors
        return add_rows(zeros_float32(dy, *ctx.table_shape), index, dy), None


def embedding(table, index):
    return Embedding.apply(table.contiguous(), index.contiguous())
