"""Rounding tensors, and changing them where they lie in an op's arguments or results."""

import torch


def is_float(value):
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def leaves(value):
    if isinstance(value, (dict, tuple, list)):
        return [leaf for each in (value.values() if isinstance(value, dict) else value) for leaf in leaves(each)]
    return [value] if isinstance(value, torch.Tensor) else []


def map_tensors(change, value):
    if isinstance(value, dict):
        return {key: map_tensors(change, each) for key, each in value.items()}
    if isinstance(value, (tuple, list)):
        changed = [map_tensors(change, each) for each in value]
        return changed if isinstance(value, list) else tuple(changed)
    return change(value) if isinstance(value, torch.Tensor) else value


def map_floats(change, value):
    return map_tensors(lambda tensor: change(tensor) if is_float(tensor) else tensor, value)


def map_first(change, value):
    """Changes the first tensor of floats, or if there is none, the first tensor."""
    tensors = leaves(value)
    first = next(filter(is_float, tensors), tensors[0])
    return map_tensors(lambda tensor: change(tensor) if tensor is first else tensor, value)


def with_mantissa(tensor, bits, nearest=True):
    """Keeps so many of the mantissa's bits, and the exponent's whole range."""
    step = 1 << (23 - bits)
    pattern = tensor.float().contiguous().view(torch.int32) + (step // 2 if nearest else 0)
    return torch.where(tensor.isfinite(), (pattern & -step).view(torch.float32).to(tensor.dtype), tensor)
