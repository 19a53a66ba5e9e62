"""Tells whether the op and the reference, each in its own process, are one and the same callable."""

from __future__ import annotations

import hashlib
import inspect
import os
import re
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .callables import is_builtin

MOST_NAMES = 50


def identify(function: Callable[..., Any], find_modules: Callable[[], list[ModuleType]]) -> list[str]:
    """Descriptions that no other callable has. Two lists that share one describe the same callable."""
    if inspect.isfunction(function) and not function.__closure__:
        return [_describe_code(function)]
    if is_builtin(function):
        return [f"{getattr(function, '__module__', '')}:{getattr(function, '__qualname__', function.__name__)}"]

    # Wrappers, closures and objects can share their code and still differ, so they go by the names bound to them.
    # A name can stand for one thing where there is a GPU and for another where there is none, so the code counts too.
    inner = inspect.unwrap(getattr(function, "func", function))
    code = _describe_code(inner) if inspect.isfunction(inner) else type(inner).__qualname__
    return [
        f"{os.path.realpath(getattr(module, '__file__', None) or module.__name__)}:{name}:{code}"
        for module in find_modules()
        for name, value in vars(module).items()
        if value is function
    ][:MOST_NAMES]


def _describe_code(function: Any) -> str:
    code = function.__code__
    # Lambdas can share a line, and a loop can make functions that differ only in their defaults.
    body = (code.co_code, code.co_names, code.co_consts, function.__defaults__, function.__kwdefaults__)
    digest = hashlib.sha256(re.sub(r" at 0x[0-9a-f]+", "", repr(body)).encode(errors="replace")).hexdigest()
    return f"{os.path.realpath(code.co_filename)}:{code.co_firstlineno}:{digest}"
