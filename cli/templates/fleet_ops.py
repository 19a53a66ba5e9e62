"""A first op and its reference. Replace them with your own, and name those in fleet.toml."""

import numpy as np


def softmax(x: np.ndarray) -> np.ndarray:
    """Gets `x` in the cell's dtype."""
    wide = x.astype(np.float32)
    weights = np.exp(wide - wide.max(axis=-1, keepdims=True))
    return (weights / weights.sum(axis=-1, keepdims=True)).astype(x.dtype)


def softmax_reference(x: np.ndarray) -> np.ndarray:
    """Gets the same values in float64."""
    return np.exp(x - np.logaddexp.reduce(x, axis=-1, keepdims=True))
