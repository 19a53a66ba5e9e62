import kernels
import numpy as np
import pytest


@pytest.mark.parametrize(("name", "epsilon"), [("LayerNorm", 1e-5), ("RmsNorm", 1e-6)])
def test_norm(x, name, epsilon):
    centred = x - x.mean(1, keepdims=True) * (name == "LayerNorm")
    expected = 3 * centred / np.sqrt((centred**2).mean(1, keepdims=True) + epsilon)
    np.testing.assert_allclose(getattr(kernels, name)(2.0, 1.0)(x), expected)
