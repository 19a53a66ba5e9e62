"""Rounds each step of a reference, as a kernel in the cell's dtype may. A framework's tracer tells it the steps."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .noise import FORMATS, TF32, Format, Noise

# A GPU computes these near 0, or near 1 for a logarithm, to a fixed number of places and not of digits.
ABSOLUTE = frozenset({"log", "log2", "log10", "sin", "cos", "tanh"})
ADDITIONS = frozenset({"add", "sub", "subtract", "rsub"})
# By PyTorch's names and numpy's.
ELEMENTARY = ABSOLUTE | ADDITIONS | {
    *("mul", "multiply", "div", "divide", "true_divide", "reciprocal", "square", "pow", "power", "sqrt", "rsqrt"),
    *("exp", "exp2", "expm1", "log1p", "sigmoid", "expit", "erf", "erfc", "arange"),
}
# An opaque step, such as a special function, is taken for a sum of at least so many terms.
FEWEST_HIDDEN_TERMS = 64
MOST_KEYS = 8


class Kind(enum.Enum):
    EXACT = enum.auto()  # A view, a copy, a comparison or a selection.
    ELEMENTWISE = enum.auto()
    ADDITION = enum.auto()
    ABSOLUTE = enum.auto()
    SUM = enum.auto()
    MEAN = enum.auto()
    PRODUCT = enum.auto()  # A sum of products, for which a GPU has tensor cores.
    OPAQUE = enum.auto()  # It may hide sums.


def kind_of_function(name: str) -> Kind:
    if name not in ELEMENTARY:
        return Kind.OPAQUE
    return Kind.ADDITION if name in ADDITIONS else Kind.ABSOLUTE if name in ABSOLUTE else Kind.ELEMENTWISE


class Label(NamedTuple):
    """What is known of floats that depend on a float input. Others, such as a table of angles, have none."""

    format: Format
    is_rounded: bool


def merge(labels: Sequence[Label | None]) -> Label | None:
    known = [label for label in labels if label]
    return Label(min(each.format for each in known), all(each.is_rounded for each in known)) if known else None


def is_float(array: Any) -> bool:
    return bool(array.dtype.kind in "fc" and array.dtype.itemsize >= 4)


# Runs a step on other operands, and gives its results.
Rerun = Callable[[list[Any]], list[Any]]


class Steps:
    """All arrays here are numpy's."""

    def __init__(self, noise: Noise, dtype: str, precision: Sequence[str]) -> None:
        self.noise = noise
        self.keys: list[Any] = []
        self._precision = precision
        self.full = FORMATS["float64" if dtype == "float64" else "float32"]

    def truncates(self, to: Format) -> bool:
        return "tf32" in self._precision and to == FORMATS["float32"]

    def round_operands(self, kind: Kind, operands: list[Any], labels: Sequence[Label | None]) -> list[Any]:
        """Inputs are exact until they are computed with. A kernel may scale or convert them first."""
        if not (label := merge(labels)):
            return operands
        if kind is Kind.PRODUCT and self.truncates(label.format):
            return [self.noise.round_operand(each, TF32, True) if is_float(each) else each for each in operands]
        rounded = Label(label.format, True)
        return [
            self.noise.round_operand(each, label.format) if is_float(each) and own != rounded else each
            for each, own in zip(operands, labels)
        ]

    def weigh_terms(self, kind: Kind, operands: list[Any], rerun: Rerun, terms: int = 0) -> list[Any]:
        """What `finish` needs to know of a step's operands. It comes first, since a step may overwrite them."""
        if kind is Kind.ADDITION:
            return [sum(np.abs(each) for each in operands if is_float(each))]
        if kind is Kind.OPAQUE:
            return [max([FEWEST_HIDDEN_TERMS, *(extent for each in operands for extent in each.shape)])]
        if kind not in (Kind.SUM, Kind.MEAN, Kind.PRODUCT) or any(map(np.iscomplexobj, operands)):
            return []

        def rerun_with(change: Callable[[Any], Any]) -> list[Any]:
            changed = [np.asarray(change(each)) if is_float(each) else each for each in operands]
            return [np.abs(each) for each in rerun(changed)]

        squares = rerun_with(np.square)
        if kind is Kind.MEAN:
            terms = max(operands[0].size // max(squares[0].size, 1), 1)
            squares = [squares[0] / terms]
        return list(zip(squares, [terms] * len(squares) if terms else rerun_with(np.ones_like)))

    def finish(self, kind: Kind, results: list[Any], label: Label | None, weights: list[Any]) -> None:
        """Changes the results where they lie."""
        for place, result in enumerate(results):
            if not is_float(result) or result.size == 0:
                continue
            if label is None:
                # Whole numbers, such as a mask's, are exact in any kernel.
                result[...] = np.where(result == result.round(), result, self.noise.round_result(result, self.full))
                continue
            accumulator = max(label.format, self.full)
            if kind not in (Kind.ADDITION, Kind.ABSOLUTE) and "half_accumulation" in self._precision:
                accumulator = label.format
            if (sizes := self._hidden_sizes(kind, result, weights, place, accumulator)) is not None:
                error = self.noise.error_of(np.asarray(sizes), accumulator)
                result += np.where(np.isfinite(error), error, 0).astype(result.dtype)
            result[...] = self.noise.round_result(result, label.format)

    def note_keys(self, keys: Any) -> None:
        if len(self.keys) < MOST_KEYS:
            self.keys.append(np.array(keys))

    def _hidden_sizes(self, kind: Kind, result: Any, weights: list[Any], place: int, accumulator: Format) -> Any:
        """One rounding of values that large is as much as the step errs by within itself."""
        if kind is Kind.ADDITION:
            return weights[0]
        if kind is Kind.ABSOLUTE:
            return 1 + np.abs(result)
        if kind is Kind.OPAQUE:
            sizes = np.abs(result)
            return np.sqrt(weights[0]) / 2 * (sizes + np.sqrt(np.mean(np.square(sizes[np.isfinite(sizes)]))))
        if not weights:
            return None
        squares, terms = weights[place]
        total = np.abs(result)
        # Adding one term after another rounds each partial sum, and those errors wander.
        wandering = np.sqrt(terms * (total**2 / 3 + squares / 2))
        # Terms that differ by less than a step of their sum are all rounded the same way.
        are_alike = squares / terms - (total / terms) ** 2 < (accumulator.rounding * total / 2) ** 2
        sizes = wandering + are_alike * terms * total / 8
        # The formats of full precision have slack of their own, which errors that run along a scan need.
        return sizes if accumulator >= self.full else 2 * sizes
