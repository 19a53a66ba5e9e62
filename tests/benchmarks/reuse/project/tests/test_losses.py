import numpy as np
from kernels import cross_entropy, kl_divergence
from numpy.testing import assert_allclose


def softmax(x):
    return np.exp(x) / np.exp(x).sum(1, keepdims=True)


def test_cross_entropy(x):
    logs, targets = np.log(softmax(x))[:4], np.array([0, 1, 2, 3, -100])
    assert_allclose(cross_entropy(x, targets), -logs.diagonal().mean())
    assert_allclose(cross_entropy(x, targets, 0.1, "sum"), -(0.9 * logs.diagonal() + 0.1 * logs.mean(1)).sum())


def test_kl_divergence(x):
    assert_allclose(kl_divergence(x, -x), (softmax(x) * np.log(softmax(x) / softmax(-x))).sum(1))
