import numpy as np


def double(x):
    return x + x


def matmul(a, b):
    return a @ b


def layer_norm(x):
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)


def variance(x):
    return x.var(1)


def row_sum(x):
    return x.sum(1)


def softmax(x):
    powers = np.exp(x - x.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)
