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


def _trace(value: Any, label: Label | None) -> Any:
    def adopt(array: Any) -> Any:
        traced = array if isinstance(array, Traced) else array.view(Traced)
        traced.label = merge([label, traced.label])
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
        return order[getattr(keys.take(order, axis).reshape(keys.shape), name)(*arguments, **keywords)]

    return select


class Traced(np.ndarray):
    # Those of the draw that is being made.
    steps: ClassVar[Steps | None] = None
    label: Label | None = None

    argmax = _selection("argmax", None)
    argmin = _selection("argmin", None)
    argsort = _selection("argsort", -1)
    argpartition = _selection("argpartition", -1, axis_place=1)

    def __array_finalize__(self, source: Any) -> None:
        self.label = getattr(source, "label", None)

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
        if isinstance(result, Traced) and function.__name__ != "where":
            return result  # It went through the methods above.
        return _trace(result, merge([_label_of(each) for each in arrays_in(arguments)]))


def _step(kind: Kind, function: Callable[..., Any], arguments: Any, keywords: dict[str, Any]) -> Any:
    steps, labels = Traced.steps, [_label_of(each) for each in arrays_in(arguments)]
    label, operands = merge(labels), [np.asarray(each) for each in arrays_in(arguments)]
    options = {name: replace_arrays(value, np.asarray) for name, value in keywords.items()}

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
    return _trace(result, label)


class NumpyTracer:
    def __init__(self, steps: Steps) -> None:
        self._steps = steps

    def adopt(self, array: Any, label: Label | None) -> Any:
        return _trace(array, label)

    def has_traced(self, value: Any) -> bool:
        array = np.asanyarray(value)
        return array.dtype.kind not in "fc" or array.size == 0 or _label_of(array) is not None

    @contextlib.contextmanager
    def trace(self) -> Iterator[None]:
        Traced.steps = self._steps
        try:
            yield
        finally:
            Traced.steps = None
