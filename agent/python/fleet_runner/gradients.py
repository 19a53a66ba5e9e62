"""Calls a function, and adds the gradients of a fixed, weighted sum of its outputs."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .callables import flatten
from .faults import FaultError
from .frameworks import Jax, Numpy
from .messages import GRADIENT

Outputs = list[tuple[str, Any]]
Call = Callable[[dict[str, Any]], Any]

WEIGHTS_AT_ONCE = 1 << 15


class Computed(NamedTuple):
    outputs: Outputs
    has_changed_incoming: bool = False


def differentiate(framework: Numpy, call: Call, tensors: dict[str, Any], names: list[str]) -> Computed:
    """Without `names`, it only calls."""
    if not names:
        return Computed(list(flatten(call(tensors))))
    if missing := [name for name in names if name not in tensors]:
        raise FaultError("code", f"has no input '{missing[0]}', which 'gradients' names")
    outputs, gradients, has_changed = (_with_jax if isinstance(framework, Jax) else _with_torch)(call, tensors, names)
    if len(outputs) == 1:
        outputs = [("output", outputs[0][1])]
    return Computed(outputs + [(GRADIENT + name, gradient) for name, gradient in zip(names, gradients)], has_changed)


class _Weights:
    """Exact in every dtype, and uneven: equal ones give softmax a gradient of 0, and hide a wrong transpose.

    All are stretches of one sequence, which is kept, since the card would wait seconds for a large one.
    """

    def __init__(self) -> None:
        self._sequence = np.empty(0, np.float32)

    def __call__(self, shape: Sequence[int], name: str) -> Any:
        first = sum(name.encode())
        end = first + math.prod(shape)
        if end > len(self._sequence):
            starts = range(len(self._sequence), end, WEIGHTS_AT_ONCE)
            self._sequence = np.concatenate([self._sequence, *map(self._make_piece, starts)])
        return self._sequence[first:end].reshape(shape)

    @staticmethod
    def _make_piece(start: int) -> Any:
        mixed = np.arange(start, start + WEIGHTS_AT_ONCE, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
        return (mixed >> np.uint64(61)).astype(np.float32) / 2 - 1.75


_weights = _Weights()


def _label(name: str, outputs: Sequence[Any]) -> str:
    return name if len(outputs) > 1 else ""


def _with_torch(call: Call, tensors: dict[str, Any], names: list[str]) -> tuple[Outputs, list[Any], bool]:
    torch: Any = sys.modules["torch"]
    leaves = [tensors[name].requires_grad_() for name in names]
    outputs = list(flatten(call(tensors)))
    tracked = [(name, value) for name, value in outputs if torch.is_tensor(value) and value.requires_grad]
    if not tracked:
        raise FaultError("code", "returned nothing that autograd can differentiate")
    values = tuple(value for _, value in tracked)
    # Made from the outputs, so that a draw rounds them as it does those.
    weights = [
        value.new_zeros(value.shape).copy_(torch.tensor(_weights(value.shape, _label(name, outputs))))
        for name, value in tracked
    ]
    # What flows back from a sum or a transpose is not contiguous either.
    is_strided = not all(each.is_contiguous() for each in tensors.values())
    given = tuple(torch.stack([each, -each], -1)[..., 0] if is_strided else each.clone() for each in weights)
    # torch.autograd.grad would switch off the mode that guards what the backward pass allocates.
    found = torch.autograd.Variable._execution_engine.run_backward(
        values, given, False, False, tuple(leaves), allow_unreachable=True, accumulate_grad=False
    )
    gradients = [torch.zeros_like(leaf) if each is None else each for leaf, each in zip(leaves, found)]
    return outputs, gradients, not all(map(torch.equal, given, weights))


def _with_jax(call: Call, tensors: dict[str, Any], names: list[str]) -> tuple[Outputs, list[Any], bool]:
    jax: Any = sys.modules["jax"]

    def floats_of(*leaves: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        outputs = dict(flatten(call({**tensors, **dict(zip(names, leaves))})))
        return {
            name: value for name, value in outputs.items() if jax.numpy.issubdtype(value.dtype, jax.numpy.floating)
        }, outputs

    floats, pull_back, outputs = jax.vjp(floats_of, *(tensors[name] for name in names), has_aux=True)
    weights = {
        name: jax.numpy.array(_weights(value.shape, _label(name, outputs)), value.dtype)
        for name, value in floats.items()
    }
    return list(outputs.items()), list(pull_back(weights)), False
