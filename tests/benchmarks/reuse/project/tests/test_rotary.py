import importlib

import numpy as np


def test_rotate(x):
    half = x.shape[1] // 2
    turned = (x[:, :half] + 1j * x[:, half:]) * np.exp(1j * np.arange(5)[:, None] / 100 ** (np.arange(half) / half))
    np.testing.assert_allclose(
        importlib.import_module("kernels.rotary").rotate(x), np.hstack([turned.real, turned.imag])
    )
