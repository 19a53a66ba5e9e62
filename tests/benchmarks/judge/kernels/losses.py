"""Cross entropy. The logits of an ignored row are never read."""

import torch
import triton.language as tl

from .common import BLOCK, blocks, empty_float32, kernel, load, max_and_sum

IGNORED = tl.constexpr(-100)


@kernel
def cross_entropy_kernel(logits, targets, losses, normalisers, classes):
    row = tl.program_id(0)
    target = tl.load(targets + row)
    if target == IGNORED:
        tl.store(losses + row, 0.0)
        tl.store(normalisers + row, 0.0)
    else:
        top, total = max_and_sum(logits + row * classes, classes)
        normaliser = top + tl.log(total)
        tl.store(losses + row, normaliser - tl.load(logits + row * classes + target).to(tl.float32))
        tl.store(normalisers + row, normaliser)


@kernel
def cross_entropy_backward_kernel(logits, targets, normalisers, dlosses, dlogits, classes):
    row = tl.program_id(0)
    at = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    target = tl.load(targets + row)
    counts = (at < classes) & (target != IGNORED)
    weights = tl.exp(load(logits + row * classes + at, counts) - tl.load(normalisers + row))
    slope = (weights - tl.where(at == target, 1.0, 0.0)) * tl.load(dlosses + row)
    tl.store(dlogits + row * classes + at, tl.where(counts, slope, 0.0), mask=at < classes)


class RowLosses(torch.autograd.Function):
    """In float32, whatever the logits are."""

    @staticmethod
    def forward(ctx, logits, targets):
        rows, classes = logits.shape
        losses, normalisers = empty_float32(logits, rows), empty_float32(logits, rows)
        cross_entropy_kernel[(rows,)](logits, targets, losses, normalisers, classes)
        ctx.save_for_backward(logits, targets, normalisers)
        return losses

    @staticmethod
    def backward(ctx, dlosses):
        logits, targets, normalisers = ctx.saved_tensors
        rows, classes = logits.shape
        dlosses, dlogits = dlosses.contiguous(), torch.empty_like(logits)
        cross_entropy_backward_kernel[(rows, blocks(classes))](logits, targets, normalisers, dlosses, dlogits, classes)
        return dlogits, None


def cross_entropy(logits, targets):
    return RowLosses.apply(logits.contiguous(), targets.contiguous()).to(logits.dtype)


def mean_cross_entropy(logits, targets):
    losses = RowLosses.apply(logits.contiguous(), targets.contiguous())
    return (losses.sum() / (targets != IGNORED.value).sum()).to(logits.dtype)
