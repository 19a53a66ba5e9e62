"""Shows the steps of numpy code, by way of an array class that goes wherever its values do."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np

from .steps import Kind, Label, Steps, is_float, kind_of_function, merge

EXACT = frozenset(
    """negative positive absolute fabs sign signbit copysign conjugate maximum minimum fmax fmin clip floor ceil rint
    trunc fmod remainder floor_divide heaviside equal not_equal less less_equal greater greater_equal isnan isinf
    isfinite logical_and logical_or logical_not logical_xor""".split()  # noqa: SIM905
)
PRODUCTS = frozenset({"matmul", "vecdot", "dot", "vdot", "inner", "tensordot", "einsum", "convolve", "correlate"})
# A reference that loops over single numbers would take a hundred times as long, so it has only its inputs rounded.
MOST_SCALAR_STEPS = 2000


def arrays_in(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple)):
        return [array for each in value for array in arrays_in(each)]
    return [value] if isinstance(value, np.ndarray) else []


def replace_arrays(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, (list, tuple)):
        parts = [replace_arrays(each, change) for each in value]
        return type(value)(*parts) if hasattr(value, "_fields") else type(value)(parts)
    return change(value) if isinstance(value, np.ndarray) else value


def _label_of(value: Any) -> Label | None:
    return getattr(value, "label", None) if value.dtype.kind in "fc" else None


def _is_chosen(value: Any) -> bool:
    return any(getattr(each, "is_chosen", False) and each.dtype.kind not in "fc" for each in arrays_in(value))


def _trace(value: Any, label: Label | None, is_chosen: bool = False) -> Any:
    def adopt(array: Any) -> Any:
        traced = array if isinstance(array, Traced) else array.view(Traced)
        traced.label = merge([label, traced.label])
        traced.is_chosen |= is_chosen
        return traced

    return replace_arrays(np.asarray(value) if isinstance(value, np.floating) else value, adopt)


def _selection(name: str, default_axis: int | None, axis_place: int = 0) -> Callable[..., Any]:
    """A method that meets its keys in another order, so that ties fall otherwise."""

    def select(self: Traced, *arguments: Any, **keywords: Any) -> Any:
        keys, steps = np.asarray(self), Traced.steps
        if steps is None or not _label_of(self) or keys.size <= 1:
            return getattr(keys, name)(*arguments, **keywords)
        axis = arguments[axis_place] if len(arguments) > axis_place else keywords.get("axis", default_axis)
        order = steps.noise.shuffle(keys.size if axis is None else keys.shape[axis])
        steps.note_keys(keys)
        chosen = getattr(keys.take(order, axis).reshape(keys.shape), name)(*arguments, **keywords)
        return _trace(order[chosen], None, is_chosen=True)

    return select


class Traced(np.ndarray):
    # Those of the draw that is being made.
    steps: ClassVar[Steps | None] = None
    scalar_steps: ClassVar[int] = 0
    label: Label | None = None
    # It was worked out from the indices of a selection.
    is_chosen = False

    argmax = _selection("argmax", None)
    argmin = _selection("argmin", None)
    argsort = _selection("argsort", -1)
    argpartition = _selection("argpartition", -1, axis_place=1)

    def __array_finalize__(self, source: Any) -> None:
        self.label, self.is_chosen = getattr(source, "label", None), getattr(source, "is_chosen", False)

    def __getitem__(self, index: Any) -> Any:
        return _trace(super().__getitem__(index), self.label)

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, value)
        self.label = merge([self.label, *map(_label_of, arrays_in(value))])

    def dot(self, other: Any, out: Any = None) -> Any:
        return np.dot(self, other, out)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **keywords: Any) -> Any:
        name = ufunc.__name__
        if name in EXACT or method == "at":
            kind = Kind.EXACT
        elif name in PRODUCTS:
            kind = Kind.PRODUCT
        elif method in ("__call__", "outer"):
            kind = kind_of_function(name) if method == "__call__" else Kind.ELEMENTWISE
        else:
            kind = Kind.SUM if name == "add" else Kind.OPAQUE
        result = _step(kind, getattr(ufunc, method), operands, keywords)
        if method == "at":
            np.asarray(operands[0])[...] = _step(Kind.OPAQUE, np.copy, operands[:1], {})
        return result

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        if function.__name__ in PRODUCTS or function.__module__.startswith(("numpy.linalg", "numpy.fft")):
            return _step(Kind.PRODUCT if function.__name__ in PRODUCTS else Kind.OPAQUE, function, arguments, keywords)
        result = super().__array_function__(function, types, arguments, keywords)
        if isinstance(result, Traced) and function.__name__.endswith("_like"):
            result.label = None  # It holds none of the values yet.
        if isinstance(result, Traced) and function.__name__ != "where":
            return result  # It went through the methods above.
        return _trace(result, merge([_label_of(each) for each in arrays_in(arguments)]), _is_chosen(arguments))


def _step(kind: Kind, function: Callable[..., Any], arguments: Any, keywords: dict[str, Any]) -> Any:
    steps, labels = Traced.steps, [_label_of(each) for each in arrays_in(arguments)]
    label, operands = merge(labels), [np.asarray(each) for each in arrays_in(arguments)]
    options = {name: replace_arrays(value, np.asarray) for name, value in keywords.items()}

    Traced.scalar_steps += all(each.ndim == 0 for each in operands)
    if steps and Traced.scalar_steps > MOST_SCALAR_STEPS:
        raise OverflowError("too many steps to trace")

    def run(given: list[Any], chosen: dict[str, Any]) -> Any:
        each = iter(given)
        result = function(*replace_arrays(arguments, lambda _: next(each)), **chosen)
        return np.asarray(result) if isinstance(result, np.inexact) else result

    if steps is None or kind is Kind.EXACT or not any(map(is_float, operands)):
        result = run(operands, options)
    else:
        operands = steps.round_operands(kind, operands, labels)
        harmless = {name: value for name, value in options.items() if name != "out"}
        finish = steps.prepare(kind, operands, label, lambda given: arrays_in(run(given, harmless)))
        result = run(operands, options)
        finish(arrays_in(result))
        label = label and label._replace(is_rounded=True)
    for written in arrays_in(keywords.get("out")):
        _trace(written, label)
    if steps and label:
        steps.has_compared |= getattr(result, "dtype", None) == np.bool_
    return _trace(result, label, _is_chosen(arguments))


class NumpyTracer:
    def __init__(self, steps: Steps) -> None:
        self._steps = steps

    def adopt(self, array: Any, label: Label | None) -> Any:
        return _trace(array, label)

    def has_traced(self, value: Any) -> bool:
        return self._steps.has_seen(np.asarray(value), _label_of(np.asanyarray(value)))

    def is_chosen(self, value: Any) -> bool:
        return _is_chosen(value)

    @contextlib.contextmanager
    def trace(self) -> Iterator[None]:
        Traced.steps, Traced.scalar_steps = self._steps, 0
        try:
            yield
        finally:
            Traced.steps = None
