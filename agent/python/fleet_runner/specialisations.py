"""Writes down for which types, constants and options a Triton kernel was compiled, and compiles it so again."""

from __future__ import annotations

import functools
import importlib
import json
import os
import sys
from typing import Any

from .triton_keys import is_kernel


def _encode(value: Any) -> Any:
    """Raises TypeError for what could not be made again."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind in (list, tuple):
        return {kind.__name__: [_encode(each) for each in value]}
    if kind is dict:
        return {"dict": [[_encode(key), _encode(each)] for key, each in value.items()]}
    if kind.__name__ == "constexpr":
        return {"constexpr": _encode(value.value)}
    if kind.__name__ == "dtype" and kind.__module__.startswith("triton."):
        return {"dtype": value.name}
    if is_kernel(value) and "<locals>" not in value.fn.__qualname__ and "_inductor" not in value.fn.__module__:
        return {"kernel": [value.fn.__module__, value.fn.__qualname__]}
    raise TypeError(kind)


def _decode(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "kernel":
        found: Any = functools.reduce(getattr, content[1].split("."), importlib.import_module(content[0]))
        while not is_kernel(found):  # An autotuner, or a heuristic.
            found = found.fn
        return found
    if kind == "dict":
        return {_decode(key): _decode(each) for key, each in content}
    if kind in ("constexpr", "dtype"):
        return getattr(importlib.import_module("triton.language"), kind)(_decode(content))
    return (list if kind == "list" else tuple)(map(_decode, content))


def describe(source: Any, target: Any, options: dict[str, Any]) -> str:
    """Of the arguments of `triton.compile`. Raises TypeError or AttributeError."""
    # Triton adds its own libraries again, from wherever it is installed.
    home = os.path.dirname(sys.modules["triton"].__file__ or "")
    libraries = tuple(each for each in options.get("extern_libs") or () if not str(each[1]).startswith(home))
    options = {**options, "extern_libs": libraries or None}
    parts = [source.fn, source.signature, source.constants, source.attrs, options]
    return json.dumps([[target.backend, target.arch, target.warp_size], *map(_encode, parts)], separators=(",", ":"))


def load(described: str) -> tuple[Any, Any, dict[str, Any]]:
    """The arguments of `triton.compile`, for the kernel as it is now. This imports its module."""
    target, *parts = json.loads(described)
    kernel, signature, constants, attributes, options = map(_decode, parts)
    source = importlib.import_module("triton.compiler").ASTSource(kernel, signature, constants, attributes)
    return source, importlib.import_module("triton.backends.compiler").GPUTarget(*target), options
