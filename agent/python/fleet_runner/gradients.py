"""Calls a function, and adds the gradients of a fixed, weighted sum of its outputs."""

from __future__ import annotations

import contextlib
import math
import random
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .callables import flatten
from .faults import FaultError
from .frameworks import Jax, Numpy

Outputs = list[tuple[str, Any]]
Call = Callable[[dict[str, Any]], Any]


def differentiate(framework: Numpy, call: Call, tensors: dict[str, Any], names: list[str], jitter: float) -> Outputs:
    """With `jitter`, PyTorch's backward pass works with values that are off by about that share."""
    if missing := [name for name in names if name not in tensors]:
        raise FaultError("code", f"has no input '{missing[0]}', which 'gradients' names")
    outputs, gradients = (
        _with_jax(call, tensors, names) if isinstance(framework, Jax) else _with_torch(call, tensors, names, jitter)
    )
    if len(outputs) == 1:
        outputs = [("output", outputs[0][1])]
    return outputs + [(f"grad.{name}", gradient) for name, gradient in zip(names, gradients)]


def _weights(shape: Sequence[int], name: str) -> Any:
    """Exact in every dtype, and uneven: equal ones give softmax a gradient of 0, and hide a wrong transpose."""
    mixed = (np.arange(math.prod(shape), dtype=np.uint64) + np.uint64(sum(name.encode()))) * np.uint64(
        0x9E3779B97F4A7C15
    )
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return ((mixed >> np.uint64(61)).astype(np.float32) / 2 - 1.75).reshape(shape)


def _label(name: str, outputs: Sequence[Any]) -> str:
    return name if len(outputs) > 1 else ""


def _with_torch(call: Call, tensors: dict[str, Any], names: list[str], jitter: float) -> tuple[Outputs, list[Any]]:
    torch: Any = sys.modules["torch"]
    leaves = [tensors[name].requires_grad_() for name in names]
    shake = _make_shaker(torch, jitter, leaves) if jitter else None
    with torch.autograd.graph.saved_tensors_hooks(shake, lambda saved: saved) if shake else contextlib.nullcontext():
        outputs = list(flatten(call(tensors)))
    tracked = [(name, value) for name, value in outputs if torch.is_tensor(value) and value.requires_grad]
    if not tracked:
        raise FaultError("code", "returned nothing that autograd can differentiate")
    values = tuple(value for _, value in tracked)
    if shake:
        _shake_each_step(values, shake)
    weights = [torch.tensor(_weights(value.shape, _label(name, outputs))).to(value) for name, value in tracked]
    # What flows back from a sum or a transpose is not contiguous either.
    is_strided = not all(each.is_contiguous() for each in tensors.values())
    given = tuple(torch.stack([each, -each], -1)[..., 0] if is_strided else each for each in weights)
    # torch.autograd.grad would switch off the mode that guards what the backward pass allocates.
    found = torch.autograd.Variable._execution_engine.run_backward(
        values, given, False, False, tuple(leaves), allow_unreachable=True, accumulate_grad=False
    )
    return outputs, [torch.zeros_like(leaf) if each is None else each for leaf, each in zip(leaves, found)]


def _make_shaker(torch: Any, share: float, leaves: list[Any]) -> Callable[[Any], Any]:
    """Equal values stay equal, as a maximum's backward pass needs them to."""
    frequency = random.Random(str([float(leaf.detach().double().sum()) for leaf in leaves])).uniform(1e5, 1e6)

    def shake(tensor: Any) -> Any:
        if tensor is None or not tensor.is_floating_point():
            return tensor
        plain = tensor.detach()
        noise = torch.sin(torch.frexp(plain.double().nan_to_num())[0] * frequency)
        return plain * (1 + share * noise).to(plain.dtype)

    return shake


def _shake_each_step(values: Sequence[Any], shake: Callable[[Any], Any]) -> None:
    steps, seen = [value.grad_fn for value in values], set()
    while steps:
        step = steps.pop()
        if step is not None and step not in seen:
            seen.add(step)
            step.register_hook(lambda results, _: tuple(map(shake, results)))
            steps += [earlier for earlier, _ in step.next_functions]


def _with_jax(call: Call, tensors: dict[str, Any], names: list[str]) -> tuple[Outputs, list[Any]]:
    jax: Any = sys.modules["jax"]

    def floats_of(*leaves: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        outputs = dict(flatten(call({**tensors, **dict(zip(names, leaves))})))
        return {
            name: value for name, value in outputs.items() if jax.numpy.issubdtype(value.dtype, jax.numpy.floating)
        }, outputs

    floats, pull_back, outputs = jax.vjp(floats_of, *(tensors[name] for name in names), has_aux=True)
    weights = {
        name: jax.numpy.asarray(_weights(value.shape, _label(name, outputs)), value.dtype)
        for name, value in floats.items()
    }
    return list(outputs.items()), list(pull_back(weights))
