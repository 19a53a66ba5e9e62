"""References run on the CPU, with floats widened to float64 and integers to int64."""

import numpy as np
import torch
from torch import Tensor


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
    weights = (torch.einsum("bhid,bhjd->bhij", q, k) / q.shape[-1] ** 0.5).exp() * mask
    return weights / weights.sum(-1, keepdim=True) @ v


def quantised_gemm(x: Tensor, weights: Tensor, scales: Tensor) -> Tensor:
    return x @ (weights * scales.repeat_interleave(32, dim=0))


def solve(a: Tensor, b: Tensor) -> Tensor:
    return torch.linalg.solve(a, b)


def positive_definite(rng: np.random.Generator, dims: dict[str, int]) -> dict[str, np.ndarray]:
    """An input that a shape and a range cannot describe."""
    size = dims["N"]
    root = rng.standard_normal((size, size))
    return {"a": root @ root.T + size * np.eye(size)}
