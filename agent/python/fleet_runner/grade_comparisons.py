"""Sees a test compare a buffer with itself, whether by an operator, a library's function or a helper of its own."""

from __future__ import annotations

import ast
import contextlib
import functools
import linecache
import re
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any, Callable

from .grade_buffers import buffers_of

COMPARES = re.compile("close|equal|assert|check|compar|verif|diff|err|match|same", re.IGNORECASE)
# A buffer is as much itself after these.
CONVERSIONS = {"astype", "clone", "contiguous", "copy", "cpu", "detach", "double", "flatten", "float", "numpy", "to"}
CONVERSIONS |= {"ravel", "tolist"}

Pair = tuple[ast.expr, ast.expr]


class Comparisons:
    def __init__(self, is_own: Callable[[str], bool], is_in_kernel: Callable[[], bool]) -> None:
        self._is_own, self._is_in_kernel = is_own, is_in_kernel
        self._kinds: dict[CodeType, tuple[bool, bool]] = {}
        self.has_seen_one_with_itself = False

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        self.has_seen_one_with_itself = False
        earlier = sys.gettrace()
        sys.settrace(self._enter)
        try:
            yield
        finally:
            sys.settrace(earlier)

    def _enter(self, frame: FrameType, _event: str, _value: Any) -> Any:
        code = frame.f_code
        if (kind := self._kinds.get(code)) is None:
            compares = code.co_argcount >= 2 and bool(COMPARES.search(code.co_name))
            kind = self._kinds[code] = self._is_own(code.co_filename), compares
        is_own, compares = kind
        if not (is_own or compares) or self._is_in_kernel():
            return None
        if compares and frame.f_back and self._is_own(frame.f_back.f_code.co_filename):
            self._look_at(*(frame.f_locals.get(name) for name in code.co_varnames[:2]))
        return self._step if is_own else None

    def _step(self, frame: FrameType, event: str, _value: Any) -> Any:
        for one, other in _pairs_by_line(frame.f_code.co_filename).get(frame.f_lineno, ()) if event == "line" else ():
            self._look_at(_value_of(one, frame), _value_of(other, frame))
        return self._step

    def _look_at(self, one: Any, other: Any) -> None:
        places = [[buffer.place() for buffer in buffers_of(each)] for each in (one, other)]
        self.has_seen_one_with_itself |= bool(places[0]) and places[0] == places[1]


@functools.cache
def _pairs_by_line(file: str) -> dict[int, list[Pair]]:
    pairs: dict[int, list[Pair]] = {}
    with contextlib.suppress(SyntaxError, ValueError, RecursionError):
        for node in ast.walk(ast.parse("".join(linecache.getlines(file)))):
            if isinstance(node, ast.expr) and (pair := _operands(node)):
                pairs.setdefault(node.lineno, []).append(pair)
    return pairs


def _operands(node: ast.expr) -> Pair | None:
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq):
        return node.left, node.comparators[0]
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub):
        return node.left, node.right
    if isinstance(node, ast.Call) and COMPARES.search(getattr(node.func, "attr", getattr(node.func, "id", ""))):
        values = [*node.args, *(keyword.value for keyword in node.keywords)]
        if len(node.args) < 2 and isinstance(node.func, ast.Attribute) and node.args:
            values.insert(0, node.func.value)
        return (values[0], values[1]) if len(values) >= 2 else None
    return None


def _value_of(node: ast.expr, frame: FrameType) -> Any:
    """None for whatever it would take the user's code to work out."""
    if isinstance(node, ast.Name):
        return frame.f_locals.get(node.id, frame.f_globals.get(node.id))
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in CONVERSIONS:
        return _value_of(node.func.value, frame)
    if not isinstance(node, ast.Attribute):
        return None
    owner = _value_of(node.value, frame)
    if node.attr in ("grad", "data") and getattr(owner, "is_leaf", False) is True:
        return getattr(owner, node.attr)
    return getattr(owner, "__dict__", {}).get(node.attr)
