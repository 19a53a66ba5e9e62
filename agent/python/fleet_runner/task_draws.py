"""A task's draws. Its tensors are too large to round step by step, so its Model runs as it is, on inputs that moved."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from . import digests
from .draws import Drawn
from .messages import Disturb
from .noise import COARSE_ROUNDINGS, TF32, format_of
from .tasks import Task
from .torch_steps import EXACT, MATRIX_PRODUCTS, PRODUCTS, SELECTIONS, is_view, make_mode, name_of, start_of, tensors_in

# With less, most values would be rounded back to what they were.
FINE_ROUNDINGS = 2
# No sound kernel adds up more one after another.
MOST_TERMS = 1 << 22
MOST_EQUAL_TERMS = 1 << 14
# These give as many elements as they take, or nearly.
SUMS_ALONG_AXES = ("softmax", "cum", "attention", "avg_pool", "rnn", "lstm", "gru")
# They take a mean from the values or divide by their spread, which magnifies what earlier steps have erred by.
NORMS = ("norm", "mean", "var", "std")


def draw_task(task: Task, request: Disturb, pools: dict[str, Any]) -> Drawn:
    model, terms = task.native(), [1]
    model.begin(request.given)
    tensors = model.make_inputs(pools)
    for place, each in enumerate(tensors.values()):
        _move(each, request, place)
    inputs = {start_of(each) for each in tensors.values()}

    def step(_mode: Any, operator: Any, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        if "tf32" in request.precision and name_of(operator) in PRODUCTS:
            arguments = [_cut_to_tf32(each) for each in arguments]
        is_norm = request.dtype == "float32" and any(each in name_of(operator) for each in NORMS)
        for each in tensors_in(arguments)[:is_norm]:
            if start_of(each) not in inputs:
                _move(each, request, len(inputs) + len(terms), _bias_of_sum(each))
        result = operator(*arguments, **keywords)
        terms.append(_count_terms(operator, tensors_in(arguments), tensors_in(result)))
        return result

    with make_mode(step):
        outputs = model.compute(tensors, request.gradients).outputs
    return Drawn(model.condense(outputs), [], terms=min(max(terms), MOST_TERMS))


def _move(tensor: Any, request: Disturb, place: int, factor: float = 1) -> None:
    torch: Any = sys.modules["torch"]
    if not tensor.is_floating_point() or tensor.numel() == 0 or 0 in tensor.stride():
        return
    is_coarse = request.grain == "coarse"
    roundings = COARSE_ROUNDINGS * (-1 if request.turn % 2 else 1) if is_coarse else FINE_ROUNDINGS
    seed = hash((request.seed, place, is_coarse, request.turn // (1 + is_coarse))) % 2**63
    generator = torch.Generator(tensor.device).manual_seed(seed)
    rows = torch.atleast_1d(tensor)
    chunks = rows.split(max(digests.CHUNK * len(rows) // rows.numel(), 1))
    if chunks[0].equal(chunks[0].round()):
        return  # Labels and masks mean something only as they are.
    for chunk in chunks:
        shares = torch.empty(chunk.shape, device=chunk.device).uniform_(-1, 1, generator=generator)
        chunk.add_(shares.mul_(chunk), alpha=factor * roundings * format_of(request.dtype).rounding)


def _bias_of_sum(tensor: Any) -> float:
    """Equal terms are all rounded the same way, so the error of their sum grows with their number."""
    lines = [tensor.movedim(axis, -1)[(0,) * (tensor.dim() - 1)] for axis in range(tensor.dim() * bool(tensor.numel()))]
    are_equal = any(len(line) > 2 and bool((line == line[0]).all()) for line in lines)
    return float(max(min(tensor.numel(), MOST_EQUAL_TERMS) / 32, 1)) if are_equal else 1


def _cut_to_tf32(value: Any) -> Any:
    torch: Any = sys.modules["torch"]
    if not torch.is_tensor(value) or value.dtype != torch.float32:
        return value
    return (value.view(torch.int32) & -1 << 24 - TF32.bits).view(torch.float32)


def _count_terms(operator: Any, operands: list[Any], results: list[Any]) -> int:
    name = name_of(operator)
    if not operands or name in EXACT or name in SELECTIONS or "max_pool" in name or is_view(operator):
        return 1
    if name in MATRIX_PRODUCTS:
        return int(operands[-2].shape[-1])
    if name == "convolution":
        return int(operands[1].numel() // max(operands[1].shape[0], 1))
    most = max(operands, key=lambda each: each.numel())
    shrinking = [most.numel() // each.numel() for each in results if each.numel() > 0]
    return int(max([1, *shrinking, *(most.shape if any(each in name for each in SUMS_ALONG_AXES) else ())]))
