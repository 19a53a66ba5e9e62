"""Elementwise activations, all built on the sigmoid."""

import torch
import triton.language as tl

from .common import BLOCK, LOG2_E, blocks, gelu_gate, kernel, load, tanh_by_sigmoid


@kernel
def gelu_kernel(x, y, size):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = load(x + at, at < size)
    tl.store(y + at, values * gelu_gate(values), mask=at < size)


@kernel
def gelu_backward_kernel(x, dy, dx, size):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = load(x + at, at < size)
    gate = gelu_gate(values)
    inner_slope = 1.5957691216057308 * (1.0 + 0.134145 * values * values)
    slope = gate + values * gate * (1.0 - gate) * inner_slope
    tl.store(dx + at, load(dy + at, at < size) * slope, mask=at < size)


class Gelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        y = torch.empty_like(x)
        gelu_kernel[(blocks(x.numel()),)](x, y, x.numel())
        ctx.save_for_backward(x)
        return y

    @staticmethod
    def backward(ctx, dy):
        (x,) = ctx.saved_tensors
        dx = torch.empty_like(x)
        gelu_backward_kernel[(blocks(x.numel()),)](x, dy.contiguous(), dx, x.numel())
        return dx


def gelu(x):
    return Gelu.apply(x.contiguous())


@kernel
def softcap_kernel(x, y, size, cap):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    u = load(x + at, at < size) / cap
    # Near 0 the sigmoid's form cancels to nothing, so the series takes over.
    s = u * u
    series = u + u * s * (-1.0 / 3 + s * (2.0 / 15 + s * (-17.0 / 315 + s * (62.0 / 2835))))
    tl.store(y + at, cap * tl.where(tl.abs(u) < 0.25, series, tanh_by_sigmoid(u)), mask=at < size)


def softcap(x, cap):
    y = x.new_empty(x.shape)
    softcap_kernel[(blocks(x.numel()),)](x.contiguous(), y, x.numel(), float(cap))
    return y


@kernel
def swiglu_kernel(gate, up, y, size):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    gates = load(gate + at, at < size)
    silu = tl.fdiv(gates, 1.0 + tl.exp2(gates * -LOG2_E))
    tl.store(y + at, silu * load(up + at, at < size), mask=at < size)


@kernel
def swiglu_backward_kernel(gate, up, dy, dgate, dup, size):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    gates = load(gate + at, at < size)
    opening = tl.sigmoid(gates)
    incoming = load(dy + at, at < size) * opening
    tl.store(dgate + at, incoming * load(up + at, at < size) * (1.0 + gates * (1.0 - opening)), mask=at < size)
    tl.store(dup + at, incoming * gates, mask=at < size)


class Swiglu(torch.autograd.Function):
    @staticmethod
    def forward(ctx, gate, up):
        y = torch.empty_like(gate)
        swiglu_kernel[(blocks(y.numel()),)](gate, up, y, y.numel())
        ctx.save_for_backward(gate, up)
        return y

    @staticmethod
    def backward(ctx, dy):
        gate, up = ctx.saved_tensors
        dgate, dup = torch.empty_like(gate), torch.empty_like(up)
        swiglu_backward_kernel[(blocks(dy.numel()),)](gate, up, dy.contiguous(), dgate, dup, dy.numel())
        return dgate, dup


def swiglu(gate, up):
    return Swiglu.apply(gate.contiguous(), up.contiguous())
