"""Where a kernel's softmax errs otherwise than a reference's steps can show, since it does not keep the probabilities.

The reference divides by the very sum that it has taken, so the errors of its scores cancel. Results change in place.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .noise import fill
from .steps import Label, Steps

# Beyond it, a probability tells nothing anyway.
LARGEST_EXPONENT = 50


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
