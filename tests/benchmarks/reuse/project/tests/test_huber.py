import numpy as np
from kernels.losses import huber


def test_huber(x):
    np.testing.assert_allclose(huber(x, 0.25), np.where(abs(x - 0.25) < 1, (x - 0.25) ** 2 / 2, abs(x - 0.25) - 0.5))
