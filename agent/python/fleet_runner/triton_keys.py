"""Makes Triton's cache tell apart kernels that it would take for the same.

Triton goes by a kernel's text and its constexpr globals. It misses `exp = tl.exp2` in place of `exp = tl.exp`, and a
constant that is read from another module, so a cache that outlives a snapshot could run an older kernel.
"""

from __future__ import annotations

import ast
import functools
import hashlib
import inspect
import textwrap
from types import ModuleType
from typing import Any, NamedTuple

from .reach_statements import Chain, Facts

PLAIN = (bool, int, float, str, tuple, list, type(None))


class Makeup(NamedTuple):
    # What the names in a kernel stand for, and those in the kernels that it calls.
    values: list[str]
    files: set[str]


def is_kernel(value: Any) -> bool:
    return type(value).__module__.startswith("triton.") and hasattr(value, "fn") and hasattr(value, "src")


@functools.cache
def _chains_in(source: str) -> list[Chain]:
    return sorted(Facts([ast.parse(textwrap.dedent(source))]).mentions)


def _describe(value: Any) -> str:
    value = getattr(value, "value", value) if type(value).__name__ == "constexpr" else value
    if isinstance(value, PLAIN) or type(value).__name__ == "dtype":
        return repr(value)
    named = value if inspect.isroutine(value) or inspect.isclass(value) else getattr(value, "fn", type(value))
    return f"{getattr(named, '__module__', '')}.{getattr(named, '__qualname__', '')}"


def makeup_of(kernel: Any) -> Makeup:
    makeup, kernels = Makeup([], set()), [kernel]
    for each in kernels:
        makeup.files.add(each.fn.__code__.co_filename)
        for chain in _chains_in(each.src):
            value, rest = each.fn.__globals__.get(chain[0], each), chain[1:]
            if value is each or chain[0] in each.fn.__code__.co_varnames:
                continue
            while rest and isinstance(value, ModuleType) and not value.__name__.startswith("triton"):
                value, rest = getattr(value, rest[0], None), rest[1:]
            is_module = isinstance(value, ModuleType)
            makeup.values.append(f"{'.'.join(chain)}={value.__name__ if is_module else _describe(value)}")
            is_own = is_kernel(value) and not value.fn.__module__.startswith("triton.")
            if is_own and not any(value is known for known in kernels):
                kernels.append(value)
    return makeup


def sharpen_keys(compiler: Any) -> None:
    """`compiler` is the module triton.compiler."""
    plain_hash = compiler.ASTSource.hash

    def sharp_hash(source: Any) -> str:
        values = makeup_of(source.fn).values if is_kernel(source.fn) else []
        return hashlib.sha256(f"{plain_hash(source)}{values}".encode()).hexdigest()

    compiler.ASTSource.hash = sharp_hash
