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
from .torch_steps import EXACT, MATRIX_PRODUCTS, PRODUCTS, SELECTIONS, is_view, make_mode, name_of, tensors_in

# With less, most values would be rounded back to what they were.
FINE_ROUNDINGS = 2
# No sound kernel adds up more one after another.
MOST_TERMS = 1 << 22
# These give as many elements as they take, or nearly.
SUMS_ALONG_AXES = ("softmax", "cum", "attention", "avg_pool", "rnn", "lstm", "gru")


def draw_task(task: Task, request: Disturb, pools: dict[str, Any]) -> Drawn:
    model, terms = task.native(), [1]
    model.begin(request.given)
    tensors = model.make_inputs(pools)
    _move(list(tensors.values()), request)

    def step(_mode: Any, operator: Any, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        if "tf32" in request.precision and name_of(operator) in PRODUCTS:
            arguments = [_cut_to_tf32(each) for each in arguments]
        result = operator(*arguments, **keywords)
        terms.append(_count_terms(operator, tensors_in(arguments), tensors_in(result)))
        return result

    with make_mode(step):
        outputs = model.compute(tensors, request.gradients).outputs
    return Drawn(model.condense(outputs), [], terms=min(max(terms), MOST_TERMS))


def _move(tensors: list[Any], request: Disturb) -> None:
    torch: Any = sys.modules["torch"]
    is_coarse = request.grain == "coarse"
    roundings = COARSE_ROUNDINGS * (-1 if request.turn % 2 else 1) if is_coarse else FINE_ROUNDINGS
    step = roundings * format_of(request.dtype).rounding
    for place, tensor in enumerate(tensors):
        if not tensor.is_floating_point() or tensor.numel() == 0 or 0 in tensor.stride():
            continue
        seed = hash((request.seed, place, is_coarse, request.turn // (1 + is_coarse))) % 2**63
        generator = torch.Generator(tensor.device).manual_seed(seed)
        rows = torch.atleast_1d(tensor)
        chunks = rows.split(max(digests.CHUNK * len(rows) // rows.numel(), 1))
        if chunks[0].equal(chunks[0].round()):
            continue  # Labels and masks mean something only as they are.
        for chunk in chunks:
            shares = torch.empty(chunk.shape, device=chunk.device).uniform_(-1, 1, generator=generator)
            chunk.add_(shares.mul_(chunk), alpha=step)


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
