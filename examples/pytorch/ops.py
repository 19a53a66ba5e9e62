"""The code under test. Tensors arrive on the cell's device, in its dtype."""

import torch
from torch import Tensor


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
    scores = q.float() @ k.float().transpose(-1, -2) * q.shape[-1] ** -0.5
    return (scores.masked_fill(~mask, -torch.inf).softmax(-1) @ v.float()).to(q.dtype)


def quantised_gemm(x: Tensor, weights: Tensor, scales: Tensor) -> Tensor:
    """Each group of 32 rows of the weights has a scale for each column."""
    groups = zip(x.float().split(32, dim=1), weights.float().split(32), scales)
    return torch.stack([part @ block * scale for part, block, scale in groups]).sum(0).to(x.dtype)


def solve(a: Tensor, b: Tensor) -> Tensor:
    return torch.cholesky_solve(b, torch.linalg.cholesky(a))
