import numpy as np
from kernels import activations, registry
from numpy.testing import assert_allclose


def test_gelu(x):
    assert_allclose(activations.gelu(x), x / 2 * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3))), atol=1e-8)


def test_swiglu(x):
    gate, value = np.split(x, 2, axis=1)
    assert_allclose(activations.swiglu(x), gate * value / (1 + np.exp(-gate)))


def test_by_name(x):
    assert_allclose(registry.launch("silu", x), x / (1 + np.exp(-x)))
    assert_allclose(registry.launch("selu", x), np.where(x > 0, 1.05070099 * x, 1.75809934 * np.expm1(x)))
    assert_allclose(registry.launch("hard_swish", x), x * np.interp(x, [-3, 3], [0, 1]))
