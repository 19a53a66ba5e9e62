"""Where a kernel's softmax errs otherwise than a reference's steps can show, since it does not keep the probabilities.

The reference divides by the very sum that it has taken, so the errors of its scores cancel. Results change in place.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .noise import fill
from .steps import Label, Steps

# Beyond it, a probability tells nothing anyway.
LARGEST_EXPONENT = 50


def make_mode(torch: Any, steps: Steps) -> Any:
    """However the reference spells it, half of the draws take a softmax as a kernel does, and half as eager code."""
    intercept = _shift_by_maximum() if steps.noise.takes_other_formula() else _fuse(torch)
    return type("Softmaxes", (torch.overrides.TorchFunctionMode,), {"__torch_function__": intercept})()


def _shift_by_maximum() -> Callable[..., Any]:
    """The gradient of that maximum should cancel, and leaves the rounding of a whole row on its largest score."""

    def intercept(_mode: Any, function: Any, _types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        name, keywords = getattr(function, "__name__", ""), keywords or {}
        if name not in ("softmax", "log_softmax", "logsumexp") or not arguments or not arguments[0].requires_grad:
            return function(*arguments, **keywords)
        scores, axis = arguments[0], arguments[1] if len(arguments) > 1 else keywords.get("dim")
        if axis is None or scores.numel() == 0:
            return function(*arguments, **keywords)
        top = scores.amax(axis, keepdim=True)
        result = function(scores - top, *arguments[1:], **keywords)
        return result + top.reshape(result.shape) if name == "logsumexp" else result

    return intercept


def _fuse(torch: Any) -> Callable[..., Any]:
    """`e / e.sum(axis)` of an `e = exp(scores - shift)` becomes PyTorch's softmax of the scores."""

    def made_by(name: str, tensor: Any) -> tuple[Any, ...]:
        maker, version, *arguments = getattr(tensor, "fleet_origin", ("", 0))
        return tuple(arguments) if maker == name and version == tensor._version else ()

    def as_softmax(powers: Any, total: Any) -> Any:
        exponent, summed = made_by("exp", powers), made_by("sum", total)
        if not exponent or not summed or summed[0] is not powers or total.dim() != powers.dim():
            return None
        axes = [axis for axis in range(powers.dim()) if total.shape[axis] != powers.shape[axis]] or [-1]
        if len(axes) > 1 or total.shape[axes[0]] != 1:
            return None
        scores, shift = (*made_by("sub", exponent[0]), None, None)[:2]
        is_shifted = torch.is_tensor(shift) and shift.shape == total.shape and scores.shape == powers.shape
        return (scores if is_shifted else exponent[0]).softmax(axes[0])

    def intercept(_mode: Any, function: Any, _types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        name = getattr(function, "__name__", "").replace("__", "")
        is_division = name in ("div", "truediv") and len(arguments) == 2 and not keywords
        if is_division and (fused := as_softmax(*arguments)) is not None:
            return fused
        result = function(*arguments, **(keywords or {}))
        if name in ("sub", "exp", "sum") and torch.is_tensor(result):
            result.fleet_origin = name, result._version, *arguments
        return result

    return intercept


def add_forward_error(steps: Steps, result: Any, scores: Any, axis: int, label: Label, is_logarithm: bool) -> None:
    """A kernel keeps the logarithm of the sum, and takes it from scores that it computes again."""
    top = np.abs(scores.max(axis, keepdims=True))
    error_of = steps.noise.for_error(max(label.format, steps.full))

    def move(part: Any, own: Any, most: Any) -> Any:
        error = error_of(most + np.minimum(np.abs(own), 2 * most)).clip(-LARGEST_EXPONENT, LARGEST_EXPONENT)
        return part + error if is_logarithm else part * np.exp(error)

    fill(result, move, result, scores, top)


def add_backward_error(steps: Steps, result: Any, probabilities: Any, sizes: Any, axis: int, label: Label) -> None:
    """Flash attention takes the mean of a row's gradients from its rounded output. `sizes` are those of their terms."""
    result += probabilities * steps.noise.for_error(label.format)((probabilities * sizes).sum(axis, keepdims=True))
