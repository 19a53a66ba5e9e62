"""Scans along the rows of a matrix: a parallel scan of each block, and a carry from one to the next."""

import torch
import triton
import triton.language as tl

from .common import BLOCK, kernel, load

STEPS = tl.constexpr(32)


@kernel
def cumsum_kernel(x, y, columns):
    first = tl.program_id(0) * columns
    carry = tl.full((), 0.0, tl.float32)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        values = load(x + first + at, at < columns)
        tl.store(y + first + at, carry + tl.cumsum(values, 0), mask=at < columns)
        carry += tl.sum(values, 0)


def cumsum(x):
    x = x.contiguous()
    y = torch.empty_like(x)
    cumsum_kernel[(len(x),)](x, y, x.shape[1])
    return y


@triton.jit
def compose(early_decay, early_state, late_decay, late_state):
    return early_decay * late_decay, early_state * late_decay + late_state


@kernel
def linear_recurrence_kernel(decay, x, y, length):
    first = tl.program_id(0) * length
    carry = tl.full((), 0.0, tl.float32)
    for start in range(0, length, STEPS):
        at = start + tl.arange(0, STEPS)
        inside = at < length
        steps = load(decay + first + at, inside), load(x + first + at, inside)
        kept, added = tl.associative_scan(steps, 0, compose)
        states = carry * kept + added
        tl.store(y + first + at, states, mask=inside)
        carry = tl.sum(tl.where(at == start + STEPS - 1, states, 0.0), 0)


def linear_recurrence(decay, x):
    y = x.new_empty(x.shape)
    linear_recurrence_kernel[(len(x),)](decay.contiguous(), x.contiguous(), y, x.shape[1], num_warps=1)
    return y
