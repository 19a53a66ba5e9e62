"""The faults to plant. Each is a function of an op and its inputs, which gives the faulty outputs."""

import contextlib
import functools
from typing import Callable, NamedTuple

import torch

from . import changes, steps
from .tensors import is_float, leaves, map_first, map_floats, map_tensors


class Mutation(NamedTuple):
    kind: str  # outputs, indices, masks, constants or casts
    place: str  # around, inside, in_sums or backward
    run: Callable


def on_output(change):
    return lambda op, inputs: map_first(change, op(**inputs))


def on_input(change):
    """Leaves integers alone, lest an index leave its bounds."""
    return lambda op, inputs: op(**map_first(lambda tensor: change(tensor) if is_float(tensor) else tensor, inputs))


def on_inputs(change):
    return lambda op, inputs: op(**map_floats(change, inputs))


class ChangedGradient(torch.autograd.Function):
    @staticmethod
    def forward(context, tensor, change):
        context.change = change
        return tensor.clone()

    @staticmethod
    def backward(context, gradient):
        with contextlib.suppress(IndexError, RuntimeError):  # The change does not fit this shape.
            gradient = context.change(gradient)
        return gradient, None


def on_gradient(change):
    return on_input(lambda tensor: ChangedGradient.apply(tensor, change))


def on_incoming_gradient(change):
    return on_output(lambda tensor: ChangedGradient.apply(tensor, change))


def padding_let_in(op, inputs):
    """Rows are filled up to a whole tile with zeros, and nothing masks those."""
    width = leaves(inputs)[0].shape[-1]

    def pad(tensor):
        return torch.nn.functional.pad(tensor, (0, -width % changes.TILE)) if tensor.shape[-1] == width else tensor

    padded = iter(leaves(op(**map_tensors(pad, inputs))))
    return map_tensors(lambda sound: next(padded)[tuple(map(slice, sound.shape))], op(**inputs))


def narrowings(dtype):
    return {
        torch.float32: {
            "float16": changes.through(torch.float16),
            "bfloat16": changes.through(torch.bfloat16),
            "tf32": changes.truncated(10),
            "15_bits": changes.truncated(15),
        },
        torch.float16: {"bfloat16": changes.through(torch.bfloat16), "8_bits": changes.truncated(8)},
        torch.bfloat16: {
            "float8": changes.through(torch.float8_e5m2),
            "4_bits": changes.rounded(4),
            "5_bits": changes.truncated(5),
        },
    }[dtype]


def is_epsilon(size):
    return 0 < size < 2e-3


def is_scalar(size):
    return 2e-3 <= size < 1e4


def around(dtype):
    eps = torch.finfo(dtype).eps
    subtle = 8 * eps if dtype != torch.float32 else 1e-4
    yield "outputs", "scaled_1_percent", on_output(changes.scaled(1.01))
    yield "outputs", "scaled_10_percent", on_output(changes.scaled(0.9))
    yield "outputs", "scaled_slightly", on_output(changes.scaled(1 + subtle))
    yield "outputs", "biased", on_output(changes.biased(subtle))
    yield "outputs", "one_wrong", on_output(changes.one_wrong(1))
    yield "outputs", "one_slightly_wrong", on_output(changes.one_wrong(6 * subtle))
    yield "outputs", "tail_scaled", on_output(changes.tail_scaled)
    yield "outputs", "zeros", on_output(torch.zeros_like)
    yield "outputs", "sign_lost", on_output(torch.abs)
    yield "outputs", "negated", on_output(torch.neg)
    yield "outputs", "last_two_swapped", on_output(changes.last_two_swapped)
    yield "indices", "reads_shifted", on_input(changes.rolled(-1))
    yield "indices", "reads_previous_row", on_input(changes.rolled(0))
    yield "indices", "reads_transposed", on_input(changes.transposed)
    yield "indices", "last_read_off_by_one", on_input(changes.last_repeats_its_neighbour)
    yield "indices", "last_row_read_wraps", on_input(changes.last_row_repeats_the_first)
    yield "indices", "stores_shifted", on_output(changes.rolled(-1))
    yield "indices", "stores_transposed", on_output(changes.transposed)
    yield "masks", "last_element_not_read", on_input(changes.without_last_element)
    yield "masks", "first_column_not_read", on_input(changes.without_first_column)
    yield "masks", "last_column_not_read", on_input(changes.without_last_column)
    yield "masks", "tail_not_read", on_input(changes.without_tail)
    yield "masks", "last_element_not_stored", on_output(changes.without_last_element)
    yield "masks", "last_row_not_stored", on_output(changes.without_last_row)
    yield "masks", "tail_not_stored", on_output(changes.without_tail)
    for name, narrow in narrowings(dtype).items():
        yield "casts", f"result_through_{name}", on_output(narrow)
        yield "casts", f"inputs_through_{name}", on_inputs(narrow)


def inside(dtype):
    yield "masks", "padding_let_in", padding_let_in
    yield "constants", "epsilon_times_100", steps.with_constant(is_epsilon, lambda value: value * 100)
    yield "constants", "epsilon_is_a_tenth", steps.with_constant(is_epsilon, lambda _: 0.1)
    for skipped, which in enumerate(("first", "second")):
        for percent in (1, 10):
            change = functools.partial(float.__mul__, 1 + percent / 100)
            yield "constants", f"{which}_scalar_{percent}_percent", steps.with_constant(is_scalar, change, skipped)
    for which, position in (("first", 0), ("middle", 0.5), ("last", 1)):
        yield "outputs", f"{which}_step_scaled", steps.at_step(position, changes.scaled(1.05))
        yield "indices", f"{which}_step_shifted", steps.at_step(position, changes.rolled(-1))
        yield "masks", f"{which}_step_without_last_column", steps.at_step(position, changes.without_last_column)
        for name, narrow in narrowings(dtype).items():
            yield "casts", f"{which}_step_through_{name}", steps.at_step(position, narrow)


def in_sums(dtype):
    yield "casts", "half_accumulator", steps.half_accumulator(torch.float16 if dtype == torch.float32 else dtype)
    if dtype == torch.float32:
        yield "casts", "tf32_products", steps.tf32_products


def backward(dtype):
    yield "outputs", "gradient_scaled_1_percent", on_gradient(changes.scaled(1.01))
    yield "outputs", "gradient_scaled_10_percent", on_gradient(changes.scaled(0.9))
    yield "outputs", "gradient_one_wrong", on_gradient(changes.one_wrong(1))
    yield "indices", "gradient_shifted", on_gradient(changes.rolled(-1))
    yield "indices", "incoming_gradient_shifted", on_incoming_gradient(changes.rolled(-1))
    yield "masks", "gradient_without_last_column", on_gradient(changes.without_last_column)
    yield "masks", "gradient_without_tail", on_gradient(changes.without_tail)
    for name, narrow in narrowings(dtype).items():
        yield "casts", f"gradient_through_{name}", on_gradient(narrow)


@functools.cache
def mutations(dtype):
    """By name, for cells of the dtype of this name."""
    return {
        name: Mutation(kind, place.__name__, run)
        for place in (around, inside, in_sums, backward)
        for kind, name, run in place(getattr(torch, dtype))
    }


def mutated(op, dtype, name, /, **inputs):
    """A mutant is to be caught by its results, so on a shape that its fault does not fit, it is sound."""
    try:
        return mutations(dtype)[name].run(op, inputs)
    except (IndexError, RuntimeError, ValueError, ZeroDivisionError):
        return op(**inputs)
