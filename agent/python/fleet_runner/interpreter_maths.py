"""Has Triton's interpreter compute as a GPU does, where it does not by itself.

It keeps bfloat16 and float8 as integers and computes on those bits, rounds to them wrongly, lets a NaN win a maximum,
and has no libdevice.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

# By Triton's name: whether it has infinities, and whether NaN takes the place of -0.
NARROW = {
    "bf16": (True, False),
    "fp8e5": (True, False),
    "fp8e4nv": (False, False),
    "fp8e4b8": (False, True),
    "fp8e5b16": (False, True),
}

LIBDEVICE: dict[str, Callable[..., Any]] = {
    name: getattr(np, name)
    for name in [
        "sin",
        "cos",
        "tan",
        "sinh",
        "cosh",
        "tanh",
        "exp",
        "exp2",
        "expm1",
        "log",
        "log2",
        "log10",
        "log1p",
        "sqrt",
        "cbrt",
        "floor",
        "ceil",
        "trunc",
        "rint",
        "abs",
        "hypot",
        "copysign",
        "fmod",
        "isnan",
        "isinf",
    ]
} | {
    **{name: getattr(np, f"arc{name[1:]}") for name in ["asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh"]},
    **{name: np.vectorize(getattr(math, name), otypes=[float]) for name in ("erf", "erfc")},
    "pow": np.power,
    "nearbyint": np.rint,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "round": lambda x: np.copysign(np.floor(np.abs(x.astype(float)) + 0.5), x),
    "fast_expf": np.exp,
    "fast_logf": np.log,
    "fast_dividef": np.divide,
    "div_rn": np.divide,
}


@functools.cache
def _values_of(name: str, bits: int, fraction_bits: int, bias: int) -> Any:
    """By code."""
    has_infinity, is_fnuz = NARROW[name]
    exponent, fraction = np.divmod(np.arange(1 << bits - 1), 1 << fraction_bits)
    values = np.ldexp(
        (fraction + (exponent > 0) * (1 << fraction_bits)).astype(float), np.maximum(exponent, 1) - bias - fraction_bits
    )
    if has_infinity:
        values[exponent == exponent[-1]] = np.nan
        values[-(1 << fraction_bits)] = np.inf
    elif not is_fnuz:
        values[-1] = np.nan
    both = np.concatenate([values, -values]).astype(np.float32)
    if is_fnuz:
        both[len(values)] = np.nan
    return both


def _table(dtype: Any) -> Any:
    return _values_of(dtype.name, dtype.primitive_bitwidth, dtype.fp_mantissa_width, dtype.exponent_bias)


@functools.cache
def _magnitudes(dtype: Any) -> Any:
    """In rising order. A cast to float8 saturates, and one to bfloat16 overflows."""
    table = _table(dtype)[: 1 << dtype.primitive_bitwidth - 1].astype(float)
    finite = table[np.isfinite(table)]
    return np.append(finite, 2.0**128) if dtype.name == "bf16" else finite


def encode(values: Any, dtype: Any, truncates: bool = False) -> Any:
    """To nearest, and at a tie to even."""
    steps, sizes = _magnitudes(dtype), np.abs(np.asarray(values, float))
    codes = np.searchsorted(steps, sizes, "right") - 1
    if not truncates:
        middle = (steps[codes] + steps[np.minimum(codes + 1, len(steps) - 1)]) / 2
        codes = np.minimum(codes + ((sizes > middle) | ((sizes == middle) & (codes % 2 == 1))), len(steps) - 1)
    sign, is_fnuz = 1 << dtype.primitive_bitwidth - 1, NARROW[dtype.name][1]
    signed = codes + sign * (np.signbit(values) & ~((codes == 0) & is_fnuz))
    return np.where(np.isnan(sizes), sign - (not is_fnuz), signed).astype(f"uint{dtype.primitive_bitwidth}")


def mend_maths(interpreter: Any) -> None:
    _Mender(interpreter).mend()


class _Mender:
    def __init__(self, interpreter: Any) -> None:
        self._interpreter, self._handle = interpreter, interpreter.TensorHandle
        self._language: Any = importlib.import_module("triton.language")

    def mend(self) -> None:
        builder, language = self._interpreter.InterpreterBuilder, self._language
        for name in ("binary_op", "unary_op", "create_fma", "create_clampf", "create_dot"):
            setattr(builder, name, self._in_float32(getattr(builder, name), keeps_type=name != "create_dot"))
        builder.cast_impl = self._casting(builder.cast_impl)
        builder.create_fp_to_fp = self._casting(builder.create_fp_to_fp)
        builder.get_bf16 = lambda _, value: self._narrow(np.array([value]), language.bfloat16)
        builder.create_maxnumf = lambda own, one, other: own.binary_op(one, other, np.fmax)
        builder.create_minnumf = lambda own, one, other: own.binary_op(one, other, np.fmin)
        for kind in (self._interpreter.ReduceOps, self._interpreter.ScanOps):
            kind.apply_impl = self._reducing_in_float32(kind.apply_impl)
        for package in ("", ".cuda", ".hip"):
            with contextlib.suppress(ImportError):
                library = importlib.import_module(f"triton.language.extra{package}.libdevice")
                for name, member in vars(library).copy().items():
                    if inspect.isfunction(member) and member.__module__ == library.__name__:
                        setattr(library, name, self._as_libdevice(name))

    def _is_narrow(self, value: Any) -> bool:
        return isinstance(value, self._handle) and value.dtype.scalar.name in NARROW

    def _widen(self, value: Any) -> Any:
        if not self._is_narrow(value):
            return value
        return self._handle(_table(value.dtype.scalar)[value.data], self._language.float32)

    def _narrow(self, values: Any, dtype: Any, truncates: bool = False) -> Any:
        return self._handle(encode(values, dtype, truncates), dtype)

    def _in_float32(self, original: Callable[..., Any], keeps_type: bool) -> Callable[..., Any]:
        def compute(builder: Any, first: Any, *others: Any) -> Any:
            if not self._is_narrow(first) and (keeps_type or not self._is_narrow(others[0])):
                return original(builder, first, *others)
            result = original(builder, *map(self._widen, (first, *others)))
            return self._narrow(result.data, first.dtype.scalar) if keeps_type and result.data.dtype != bool else result

        return compute

    def _casting(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def cast(builder: Any, source: Any, dtype: Any, *mode: Any) -> Any:
            if dtype.scalar.name in NARROW:
                return self._narrow(self._widen(source).data, dtype.scalar, "RTZ" in str(mode))
            if self._is_narrow(source):
                return builder.cast_impl(self._widen(source), dtype)
            return original(builder, source, dtype, *mode)

        return cast

    def _reducing_in_float32(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def retype(tensor: Any, handle: Any) -> Any:
            shape = tensor.type.shape if tensor.type.is_block() else None
            return self._language.tensor(
                handle, self._language.block_type(handle.dtype, shape) if shape else handle.dtype
            )

        def reduce(operation: Any, tensors: Any) -> Any:
            if len(tensors) != 1 or not self._is_narrow(tensors[0].handle):
                return original(operation, tensors)
            results = original(operation, (retype(tensors[0], self._widen(tensors[0].handle)),))
            (result,) = results if isinstance(results, (list, tuple)) else [results]
            return [retype(result, self._narrow(result.handle.data, tensors[0].dtype))]

        return reduce

    def _as_libdevice(self, name: str) -> Callable[..., Any]:
        def call(*arguments: Any, **_keywords: Any) -> Any:
            if name not in LIBDEVICE:
                raise NotImplementedError(f"only a GPU has libdevice's {name}")
            language = self._language
            tensors = [
                each if isinstance(each, language.tensor) else language.full([], each, language.float32)
                for each in arguments
            ]
            widest = max(tensors, key=lambda each: each.handle.data.size)
            values = LIBDEVICE[name](*(each.handle.data for each in tensors))
            dtype = language.int1 if values.dtype == bool else tensors[0].dtype
            handle = self._handle(
                values if values.dtype == bool else values.astype(tensors[0].handle.data.dtype), dtype
            )
            return language.tensor(
                handle, language.block_type(dtype, widest.type.shape) if widest.type.is_block() else dtype
            )

        return call
