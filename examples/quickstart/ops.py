"""The code under test. Each function gets its inputs by name, in the cell's dtype."""

import numpy as np

TILE = 32


def matmul(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Tiled along K with a float32 accumulator, as a GPU kernel would be."""
    total = np.zeros((a.shape[0], b.shape[1]), np.float32)
    for k in range(0, a.shape[1], TILE):
        total += a[:, k : k + TILE].astype(np.float32) @ b[k : k + TILE].astype(np.float32)
    return total.astype(a.dtype)


def layer_norm(x: np.ndarray, weight: np.ndarray, eps: float) -> np.ndarray:
    centred = x.astype(np.float32) - x.mean(axis=-1, keepdims=True, dtype=np.float32)
    scale = 1 / np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + eps)
    return (centred * scale * weight).astype(x.dtype)
