"""Sound ops that compute in other ways than their references do: in another order, or partly in the cell's dtype."""

import numpy as np


def widened(function):
    """As most kernels do: in float32, with one rounding at the end."""
    return lambda **inputs: function(**{name: x.astype(np.float32) for name, x in inputs.items()}).astype(
        next(iter(inputs.values())).dtype
    )


def sequential_sum(x):
    return np.cumsum(x, -1, dtype=np.float32)[:, -1]


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True, dtype=np.float32).astype(x.dtype)


def attention(x):
    return (
        softmax((x.astype(np.float32) @ x.T / np.float32(np.sqrt(x.shape[1]))).astype(x.dtype)).astype(np.float32) @ x
    )


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def argmax(x):
    return x.shape[1] - 1 - x[:, ::-1].argmax(-1)


@widened
def row_sum(x):
    return sequential_sum(x)


@widened
def layer_norm(x):
    centred = x - sequential_sum(x)[:, None] / np.float32(x.shape[1])
    return centred / np.sqrt(sequential_sum(centred * centred)[:, None] / np.float32(x.shape[1]) + np.float32(1e-5))


@widened
def variance(x):
    return sequential_sum((x - x.mean(-1, keepdims=True)) ** 2) / np.float32(x.shape[1])


@widened
def gram(x):
    return sum(x[:, k : k + 8] @ x[:, k : k + 8].T for k in range(0, x.shape[1], 8))


@widened
def softplus(x):
    return np.maximum(x, 0) + np.log(1 + np.exp(-np.abs(x)))


@widened
def gelu(x):
    return x * (1 + np.tanh(np.float32(0.7978845608028654) * (x + np.float32(0.044715) * x**3))) / 2


@widened
def rotate(x):
    return np.cos(x * np.float32(3.7)) * x - np.sin(x * np.float32(3.7)) * x[:, ::-1]


def quantise(x):
    wide = x.astype(np.float32)
    return np.rint(wide * (127 / np.abs(wide).max(-1, keepdims=True).clip(1e-30))).astype(np.int8)
