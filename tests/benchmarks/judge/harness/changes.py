"""What a fault does to one tensor. Each returns a new one, of the same shape and dtype."""

import torch

from .tensors import with_mantissa

TILE = 32


def edited(edit):
    def change(tensor):
        copy = tensor.clone(memory_format=torch.contiguous_format)
        if copy.numel():
            edit(torch.atleast_1d(copy))
        return copy

    return change


def scaled(factor):
    return lambda tensor: (tensor * factor).to(tensor.dtype)


def typical(tensor):
    return tensor.double().square().mean().sqrt()


def biased(fraction):
    return lambda tensor: (tensor + fraction * typical(tensor)).to(tensor.dtype)


def one_wrong(fraction):
    """Moves one element by a fraction of its own size or the tensor's, whichever is more. An integer moves by 1."""

    def edit(tensor):
        element = tensor.view(-1)[tensor.numel() * 2 // 3]
        if tensor.is_floating_point():
            element += fraction * torch.maximum(typical(tensor), element.abs())
        else:
            element ^= True

    return edited(edit)


def rolled(axis):
    return lambda tensor: tensor.roll(1, axis) if tensor.dim() else tensor


def transposed(tensor):
    """Memory in column order, read in row order."""
    return tensor.mT.reshape(tensor.shape)


def tail_of(tensor):
    return tensor[..., tensor.shape[-1] // TILE * TILE :]


def through(dtype):
    return lambda tensor: tensor.to(dtype).to(tensor.dtype)


def rounded(bits):
    return lambda tensor: with_mantissa(tensor, bits)


def truncated(bits):
    return lambda tensor: with_mantissa(tensor, bits, nearest=False)


def swap_last_two(tensor):
    tensor[..., -2:] = tensor[..., -2:].flip(-1)


last_two_swapped = edited(swap_last_two)
last_repeats_its_neighbour = edited(lambda tensor: tensor[..., -1].copy_(tensor[..., -2]))
last_row_repeats_the_first = edited(lambda tensor: tensor[-1].copy_(tensor[0]))
without_last_element = edited(lambda tensor: tensor.view(-1)[-1].zero_())
without_first_column = edited(lambda tensor: tensor[..., 0].zero_())
without_last_column = edited(lambda tensor: tensor[..., -1].zero_())
without_last_row = edited(lambda tensor: tensor[-1].zero_())
without_tail = edited(lambda tensor: tail_of(tensor).zero_())
tail_scaled = edited(lambda tensor: tail_of(tensor).mul_(1.1))
