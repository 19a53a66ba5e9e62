"""Rounds each step of a reference, as a kernel in the cell's dtype may. A framework's tracer tells it the steps."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .noise import TF32, Change, Format, Noise, fill, format_of

# A GPU computes these near 0, or near 1 for a logarithm, to a fixed number of places and not of digits.
ABSOLUTE = frozenset({"log", "log2", "log10", "sin", "cos", "tanh"})
ADDITIONS = frozenset({"add", "sub", "subtract", "rsub"})
EXPONENTIALS = frozenset({"exp", "exp2", "sigmoid", "expit", "logistic"})
# By PyTorch's names and numpy's.
ELEMENTARY = (
    ABSOLUTE
    | ADDITIONS
    | {
        *("mul", "multiply", "div", "divide", "true_divide", "reciprocal", "square", "pow", "power", "sqrt", "rsqrt"),
        *("expm1", "log1p", "erf", "erfc", "arange"),
    }
)
# An opaque step, such as a special function, is taken for a sum of at least so many terms.
FEWEST_HIDDEN_TERMS = 64
LONGEST_NEGLIGIBLE_SUM = 4096
SAMPLED_TERMS = 64
MOST_KEYS = 8


class Kind(enum.Enum):
    EXACT = enum.auto()  # A view, a copy, a comparison or a selection.
    ELEMENTWISE = enum.auto()
    ADDITION = enum.auto()
    ABSOLUTE = enum.auto()
    EXPONENTIAL = enum.auto()
    SUM = enum.auto()
    MEAN = enum.auto()
    PRODUCT = enum.auto()  # A sum of products, for which a GPU has tensor cores.
    OPAQUE = enum.auto()  # It may hide sums.


def kind_of_function(name: str) -> Kind:
    if name in EXPONENTIALS:
        return Kind.EXPONENTIAL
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
Finish = Callable[[list[Any]], None]
# For a step's result and its place among them: a function of it and of some more arrays, and those. One rounding of
# values as large as the function's is as much as the step errs by within itself.
Hidden = Callable[[Any, int], tuple[Callable[..., Any], list[Any]]]


class Steps:
    """All arrays here are numpy's."""

    def __init__(self, noise: Noise, dtype: str, precision: Sequence[str]) -> None:
        self.noise = noise
        self.keys: list[Any] = []
        # Whether an input has gone into a comparison.
        self.has_compared = False
        self._precision = precision
        self.full = format_of("float64" if dtype == "float64" else "float32")

    def truncates(self, to: Format) -> bool:
        return "tf32" in self._precision and to == format_of("float32")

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

    def prepare(self, kind: Kind, operands: list[Any], label: Label | None, rerun: Rerun, terms: int = 0) -> Finish:
        """Comes before the step, which may overwrite its operands. What it gives then changes the results in place."""
        if label is None:
            return self._finish_unlabelled
        to = label.format
        if kind is Kind.ADDITION and all(_are_small_integers(each, to) for each in operands):
            return self._finish_unlabelled
        accumulator = max(to, self.full)
        if kind not in (Kind.ADDITION, Kind.ABSOLUTE) and "half_accumulation" in self._precision:
            accumulator = to
        # Beside a rounding to half precision, those of a short sum in float32 are too small to matter.
        is_negligible = to < accumulator and (kind is Kind.ADDITION or 0 < terms <= LONGEST_NEGLIGIBLE_SUM)
        hidden = None if is_negligible else self._weigh(kind, operands, rerun, terms, accumulator)

        def finish(results: list[Any]) -> None:
            for place, result in enumerate(results):
                if not is_float(result) or result.size == 0:
                    continue
                if kind in (Kind.SUM, Kind.PRODUCT):
                    self.noise.note_sums(result, to)
                if hidden:
                    sizes_of, more = hidden(result, place)
                    _add_error(result, self.noise.for_error(accumulator), sizes_of, more)
                fill(result, self.noise.for_result(to), result)
                if kind is Kind.EXPONENTIAL:
                    self.noise.saturate(result, to)

        return finish

    def has_seen(self, output: Any, label: Label | None) -> bool:
        """Whether an output came of these steps, and not of work outside the framework."""
        if output.dtype.kind not in "fc" or output.size == 0 or label:
            return True
        return self.has_compared and bool((output == output.round()).all())

    def note_keys(self, keys: Any) -> None:
        if len(self.keys) < MOST_KEYS:
            self.keys.append(np.array(keys))

    def _finish_unlabelled(self, results: list[Any]) -> None:
        """What float32 can hold, such as a mask or half of an integer, is exact in any kernel."""
        for result in filter(is_float, results):
            is_exact = result == result.astype(np.complex64 if np.iscomplexobj(result) else np.float32)
            if result.dtype == np.float32:  # The reference has rounded it itself, so only a short number shows that.
                is_exact = (result == result.round()) | (result.view(np.int32) % 256 == 0)
            result[...] = np.where(is_exact, result, self.noise.for_result(self.full)(result))

    def _weigh(self, kind: Kind, operands: list[Any], rerun: Rerun, terms: int, accumulator: Format) -> Hidden | None:
        if kind is Kind.ADDITION:
            sizes = sum(np.abs(each) for each in operands if is_float(each))
            return lambda _result, _place: (lambda _, given: given, [sizes])
        if kind is Kind.ABSOLUTE:
            return lambda _result, _place: (lambda part: 1 + np.abs(part), [])
        if kind is Kind.OPAQUE:
            terms = max([FEWEST_HIDDEN_TERMS, *(extent for each in operands for extent in each.shape)])
            return lambda result, _place: (_sizes_in_opaque_step, [terms, _root_mean_square(result)])
        if kind in (Kind.ELEMENTWISE, Kind.EXPONENTIAL) or any(map(np.iscomplexobj, operands)):
            return None
        squares = sum_squares(operands, rerun)
        if len(operands) == 1 and (kind is Kind.MEAN or squares[0].size < operands[0].size):
            terms = max(operands[0].size // max(squares[0].size, 1), 1)
            squares = [squares[0] / terms] if kind is Kind.MEAN else squares
        counts = [terms] * len(squares) if terms else _rerun_with(np.ones_like, operands, rerun)
        # The formats of full precision have slack of their own, which errors that run along a scan need.
        sameness = _sameness(operands[0]) if len(operands) == 1 else 0
        is_scan = kind is Kind.SUM and squares[0].shape == operands[0].shape
        sizes_of = functools.partial(
            _sizes_in_sum, accumulator, 2 if is_scan and accumulator < self.full else 1, sameness
        )
        return lambda _result, place: (sizes_of, [squares[place], counts[place]])


def sum_squares(operands: list[Any], rerun: Rerun) -> list[Any]:
    """Of the terms that each of a step's results adds up."""
    return _rerun_with(np.square, operands, rerun)


def _rerun_with(change: Change, operands: list[Any], rerun: Rerun) -> list[Any]:
    return [np.abs(each) for each in rerun([np.asarray(change(each)) if is_float(each) else each for each in operands])]


def _add_error(result: Any, error_of: Change, sizes_of: Callable[..., Any], more: list[Any]) -> None:
    direction = 1 + 1j if np.iscomplexobj(result) else 1
    fill(result, lambda part, *rest: part + direction * error_of(np.asarray(sizes_of(part, *rest))), result, *more)


def _are_small_integers(values: Any, to: Format) -> bool:
    """Such as exponents that were rounded down. Their sums are exact, and a cast would turn any error into a step."""
    parts = (np.asarray(values).flat[:SAMPLED_TERMS], np.asarray(values))
    return is_float(values) and all(((abs(each) <= 2**to.bits) & (each == each.round())).all() for each in parts)


def _root_mean_square(values: Any) -> Any:
    return np.sqrt(np.mean(np.square(np.abs(values[np.isfinite(values)]))))


def _sameness(terms: Any) -> float:
    """Terms of a few values are rounded in a few ways, which leaves this share of the bias of equal ones."""
    sample = terms.flat[:SAMPLED_TERMS]
    distinct = len(np.unique(sample))
    return float(distinct**-0.5) if 0 < distinct <= sample.size / 4 else 0


def _sizes_in_opaque_step(result: Any, terms: Any, scale: Any) -> Any:
    return np.sqrt(terms) / 2 * (np.abs(result) + scale)


def _sizes_in_sum(accumulator: Format, slack: float, sameness: float, result: Any, squares: Any, terms: Any) -> Any:
    total = result * result
    # An accumulator stops growing after so many terms, so a sound kernel adds up more than that in tiles.
    roundings = np.minimum(terms, 1 / accumulator.rounding)
    # Adding one term after another rounds each partial sum, and those errors wander.
    sizes = np.sqrt(roundings * (total * (1 / 3) + squares * 0.5))
    # Terms that differ by less than a step of their sum are all rounded the same way.
    are_alike = squares * terms < total * (1 + np.square(terms * (accumulator.rounding / 2)))
    return slack * (sizes + np.maximum(are_alike, sameness) * np.abs(result) * (roundings * 0.125))
