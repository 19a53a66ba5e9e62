import numpy as np


def softmax(x):
    return np.exp(x - np.logaddexp.reduce(x, -1, keepdims=True))


def attention(x):
    return softmax(x @ x.T / x.shape[1] ** 0.5) @ x


def cumsum(x):
    return x.cumsum(-1)


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def argmax(x):
    return x.argmax(-1)


def row_sum(x):
    return x.sum(-1)


def layer_norm(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def variance(x):
    return x.var(-1)


def gram(x):
    return x @ x.T


def softplus(x):
    return np.logaddexp(0, x)


def gelu(x):
    return x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2


def rotate(x):
    return np.cos(3.7 * x) * x - np.sin(3.7 * x) * x[:, ::-1]


def quantise(x):
    return np.rint(127 * x / np.abs(x).max(-1, keepdims=True).clip(1e-30)).astype(np.int8)
