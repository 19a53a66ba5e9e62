import functools

import numpy as np

from .tuning import block_for


def blocks(width):
    block = block_for(width)
    return [slice(n * block, (n + 1) * block) for n in range((width + block - 1) // block)]


def row_sum(x):
    total = np.zeros((*x.shape[:-1], 1))
    for block in blocks(x.shape[-1]):
        total += x[..., block].sum(-1, keepdims=True)
    return total


def row_mean(x):
    return row_sum(x) / x.shape[-1]


def log_softmax(x):
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(row_sum(np.exp(shifted)))


def in_double(function):
    @functools.wraps(function)
    def widened(x, *others, **options):
        return function(np.asarray(x, np.float64), *others, **options)

    return widened
