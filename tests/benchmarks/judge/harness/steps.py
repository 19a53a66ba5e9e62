"""Faults inside an op, planted in the PyTorch operators that it runs."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .tensors import is_float, map_floats, with_mantissa

PRODUCTS = {"mm", "bmm", "mv", "dot", "addmm", "addmv", "addbmm", "baddbmm", "convolution"}
COPIES = {"_to_copy", "clone", "_unsafe_view", "scalar_tensor", "ones", "ones_like", "eye"}
BLOCK = 16


class Intercepted(TorchDispatchMode):
    def __init__(self, handle):
        super().__init__()
        self.handle = handle

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # Or each runner would spend seconds on importing the compiler.

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        return self.handle(operator, arguments, keywords or {})


def name_of(operator):
    return operator.overloadpacket.__name__


def run_with(handle, op, inputs):
    with Intercepted(handle):
        return op(**inputs)


def at_step(position, change):
    """Changes one intermediate. `position` runs from 0 for the first to 1 for the last."""

    def mutant(op, inputs):
        steps, target = 0, None

        def handle(operator, arguments, keywords):
            nonlocal steps
            result = operator(*arguments, **keywords)
            if not is_float(result) or operator.is_view or name_of(operator) in COPIES:
                return result
            steps += 1
            return torch.empty_like(result).copy_(change(result)) if steps - 1 == target else result

        outputs = run_with(handle, op, inputs)
        if steps < 2:
            return outputs
        steps, target = 0, round(position * (steps - 2))
        return run_with(handle, op, inputs)

    return mutant


def with_constant(is_wanted, change, skipped=0):
    """Changes one of the Python floats that the op gives to an operator."""

    def mutant(op, inputs):
        seen = 0

        def visit(value):
            nonlocal seen
            if not isinstance(value, float) or not is_wanted(abs(value)):
                return value
            seen += 1
            return change(value) if seen == skipped + 1 else value

        def handle(operator, arguments, keywords):
            return operator(*map(visit, arguments), **{key: visit(value) for key, value in keywords.items()})

        return run_with(handle, op, inputs)

    return mutant


def tf32_products(op, inputs):
    def handle(operator, arguments, keywords):
        if name_of(operator) in PRODUCTS:
            arguments = map_floats(lambda operand: with_mantissa(operand, 10), arguments)
        return operator(*arguments, **keywords)

    return run_with(handle, op, inputs)


def in_blocks(tensor, axis):
    """Moves an axis to the end, and splits it into blocks and their lanes."""
    tensor = tensor.float().movedim(axis, -1)
    return torch.nn.functional.pad(tensor, (0, -tensor.shape[-1] % BLOCK)).unflatten(-1, (-1, BLOCK))


def accumulated(parts, dtype):
    total = torch.zeros_like(parts[..., 0], dtype=dtype)
    for part in parts.to(dtype).unbind(-1):
        total += part
    return total


def half_accumulator(dtype):
    """Sums and products are exact within a block, but their running total is kept in `dtype`."""

    def handle(operator, arguments, keywords):
        result, name = operator(*arguments, **keywords), name_of(operator)
        if not is_float(result) or not result.numel():
            return result
        if name in ("mm", "bmm"):
            parts = torch.einsum("...mbl,...nbl->...mnb", in_blocks(arguments[0], -1), in_blocks(arguments[1], -2))
        elif name in ("sum", "mean") and len(arguments) > 1 and len(arguments[1] or ()) == 1:
            parts = in_blocks(arguments[0], arguments[1][0]).sum(-1)
        else:
            return result
        count = arguments[0].numel() // result.numel() if name == "mean" else 1
        return (accumulated(parts, dtype).float() / count).to(result.dtype).reshape(result.shape)

    return lambda op, inputs: run_with(handle, op, inputs)
