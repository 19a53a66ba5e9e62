"""Kernels with integer outputs, which ties and halves may decide otherwise than the reference does."""

import torch
import triton.language as tl

from .common import BLOCK, MINUS_INF, empty_float32, kernel, load, load_logits

MOST_EXPERTS = tl.constexpr(128)
# Adding this to a small float32 leaves no bits for a fraction, so it rounds to the nearest even integer.
ROUNDER = tl.constexpr(1.5 * 2**23)


@kernel
def argmax_kernel(x, y, columns):
    """A tie goes to the lowest lane, which need not hold the lowest index."""
    row = tl.program_id(0)
    lane = tl.arange(0, BLOCK)
    tops = tl.full((BLOCK,), MINUS_INF, tl.float32)
    places = tl.zeros((BLOCK,), tl.int32)
    for start in range(0, columns, BLOCK):
        at = start + lane
        values = load_logits(x + row * columns + at, at < columns)
        places = tl.where(values > tops, at, places)
        tops = tl.maximum(tops, values)
    tl.store(y + row, tl.sum(tl.where(lane == tl.argmax(tops, 0), places, 0), 0))


def argmax(x):
    y = torch.empty(len(x), dtype=torch.int64, device=x.device)
    argmax_kernel[(len(x),)](x.contiguous(), y, x.shape[1])
    return y


@kernel
def route_kernel(logits, weights, choices, experts, k):
    token = tl.program_id(0)
    at = tl.arange(0, MOST_EXPERTS)
    remaining = load_logits(logits + token * experts + at, at < experts)
    chosen = tl.full((MOST_EXPERTS,), MINUS_INF, tl.float32)
    for rank in range(k):
        best = tl.max(remaining, 0)
        expert = tl.min(tl.where(remaining == best, at, MOST_EXPERTS), 0)
        tl.store(choices + token * k + rank, expert)
        chosen = tl.where(at == rank, best, chosen)
        remaining = tl.where(at == expert, MINUS_INF, remaining)
    shares = tl.exp(chosen - tl.max(chosen, 0))
    tl.store(weights + token * k + at, shares / tl.sum(shares, 0), mask=at < k)


def route_top_k(logits, k):
    tokens, experts = logits.shape
    if not k <= experts <= MOST_EXPERTS.value:
        raise ValueError(f"there must be from {k} to {MOST_EXPERTS.value} experts")
    weights, choices = logits.new_empty(tokens, k), torch.empty(tokens, k, dtype=torch.int64, device=logits.device)
    route_kernel[(tokens,)](logits.contiguous(), weights, choices, experts, k, num_warps=1)
    return weights, choices


@kernel
def quantise_kernel(x, y, scales, columns):
    row = tl.program_id(0)
    first = row * columns
    largest = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        largest = tl.maximum(largest, tl.abs(load(x + first + at, at < columns)))
    bound = tl.maximum(tl.max(largest, 0), 1e-10)
    tl.store(scales + row, bound * (1.0 / 127))
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        steps = load(x + first + at, at < columns) * (127.0 / bound)
        tl.store(y + first + at, (steps + ROUNDER - ROUNDER).to(tl.int8), mask=at < columns)


def quantise_rows(x):
    y, scales = torch.empty(x.shape, dtype=torch.int8, device=x.device), empty_float32(x, len(x))
    quantise_kernel[(len(x),)](x.contiguous(), y, scales, x.shape[1])
    return y, scales
