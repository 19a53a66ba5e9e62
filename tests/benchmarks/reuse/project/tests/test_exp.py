import kernels
import numpy as np


def test_fast_exp():
    x = np.linspace(-0.3, 0.3)
    np.testing.assert_allclose(kernels.activations.fast_exp(x), np.exp(x), rtol=1e-9)
