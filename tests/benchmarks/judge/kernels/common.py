"""What all the kernels share."""

import inspect

import torch
import triton
import triton.language as tl

BLOCK = tl.constexpr(256)
LOG2_E = tl.constexpr(1.4426950408889634)
MINUS_INF = tl.constexpr(float("-inf"))


def kernel(function):
    """triton.jit that compiles once for a dtype, whatever the sizes, strides and alignments."""
    parameters = inspect.signature(function).parameters.values()
    return triton.jit(function, do_not_specialize=[each.name for each in parameters if each.annotation is each.empty])


def blocks(size):
    return triton.cdiv(size, BLOCK.value)


def empty_float32(beside, *shape):
    return torch.empty(shape, dtype=torch.float32, device=beside.device)


def zeros_float32(beside, *shape):
    return torch.zeros(shape, dtype=torch.float32, device=beside.device)


@triton.jit
def load(pointers, mask):
    """Widened to float32, with 0 outside the mask."""
    return tl.load(pointers, mask=mask, other=0.0).to(tl.float32)


@triton.jit
def load_logits(pointers, mask):
    """Widened to float32, with -inf outside the mask."""
    return tl.load(pointers, mask=mask, other=MINUS_INF).to(tl.float32)


@triton.jit
def max_and_sum(x, columns):
    """A row's maximum, and the sum of exp(x - maximum), in one pass."""
    top = tl.full((), MINUS_INF, tl.float32)
    total = tl.full((), 0.0, tl.float32)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        values = load_logits(x + at, at < columns)
        new_top = tl.maximum(top, tl.max(values, 0))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(values - new_top), 0)
        top = new_top
    return top, total


@triton.jit
def tanh_by_sigmoid(x):
    return 2.0 * tl.sigmoid(2.0 * x) - 1.0


@triton.jit
def gelu_gate(x):
    """(1 + tanh(u)) / 2 of GELU's tanh form, which is sigmoid(2u)."""
    return tl.sigmoid(1.5957691216057308 * (x + 0.044715 * x * x * x))
