import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def copy(x: Array) -> Array:
    return x


def swap_rows(x: Array) -> Array:
    return x[:, ::-1]
