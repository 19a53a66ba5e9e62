"""The ways to run a stock op, and the helpers that the table of calls uses."""

import torch

from .tensors import is_float, leaves, map_floats

# By default cuDNN convolves float32 in TF32, which here is a fault to plant.
torch.backends.cudnn.allow_tf32 = False


def natively(call, **inputs):
    return call(**inputs)


def in_float32(call, **inputs):
    """As most kernels compute: widened on loading, and rounded once on storing."""
    dtype = next(filter(is_float, leaves(inputs))).dtype
    return map_floats(lambda output: output.to(dtype), call(**map_floats(torch.Tensor.float, inputs)))


def dominant(matrix):
    """A well-conditioned matrix, from one whose elements lie within ±1."""
    size = matrix.shape[-1]
    return matrix + (size + 1) * torch.eye(size, dtype=matrix.dtype, device=matrix.device)


def symmetric(matrix):
    return (matrix + matrix.mT) / 2


def distinct(indices):
    """A permutation: where two stores meet, either may win."""
    return indices.argsort(dim=-1, stable=True)


def signs(mask, like):
    return mask.to(like.dtype) * 2 - 1


def pairs(numbers):
    return torch.view_as_real(numbers.resolve_conj())
