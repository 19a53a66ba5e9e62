"""Stands around every launch of a kernel during one run of a test, and spoils what one of them writes."""

from __future__ import annotations

import contextlib
import copy
import importlib
import numbers
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Callable

from .grade_buffers import DEEPEST_NESTING, Buffer, buffers_in, buffers_of, is_array, is_tensor
from .grade_spoils import BFLOAT16_BITS, FLOAT64_BITS


@dataclass(frozen=True)
class Kernel:
    name: str
    # Where it is written; empty for native code, whose sources are unknown.
    file: str = ""


@dataclass
class Aim:
    kernel: str
    # None: all is done but the spoiling itself.
    spoil: str | None
    # The coarsest precision in which the test works.
    bits: int


@dataclass
class Sighting:
    """What one run has shown."""

    # In the order in which their last launches ended.
    kernels: dict[str, Kernel] = field(default_factory=dict)
    bits: int = FLOAT64_BITS
    has_used_gpu: bool = False
    has_output: bool = False
    has_spoiled: bool = False
    # Some launch could not be spoiled, and that may be the one which the test looks at.
    was_hindered: bool = False


class Watch:
    def __init__(self) -> None:
        self._aim: Aim | None = None
        self._sighting: Sighting | None = None
        self._thread = threading.local()

    @contextlib.contextmanager
    def during_run(self, aim: Aim | None) -> Iterator[Sighting]:
        self._aim, self._sighting = aim, Sighting()
        try:
            yield self._sighting
        finally:
            self._sighting = None

    @contextlib.contextmanager
    def looking_away(self) -> Iterator[None]:
        sighting, self._sighting = self._sighting, None
        try:
            yield
        finally:
            self._sighting = sighting

    def is_in_kernel(self) -> bool:
        return bool(self._under_way())

    def _under_way(self) -> set[str]:
        names: set[str] = vars(self._thread).setdefault("names", set())
        return names

    def launch(self, kernel: Kernel, call: Callable[[], Any], arguments: Any, takes_numbers: bool = False) -> Any:
        """With `takes_numbers`, plain numbers count as results too. Otherwise a call without an array is no launch."""
        sighting, aim, under_way = self._sighting, self._aim, self._under_way()
        if sighting is None or kernel.name in under_way:
            return call()
        given = buffers_in(arguments)
        spoiler = _Spoiler(aim, sighting, given, takes_numbers) if aim and aim.kernel == kernel.name else None
        result = None
        under_way.add(kernel.name)
        try:
            result = call()
        finally:
            under_way.discard(kernel.name)
            if (buffers := given + buffers_in(result)) or takes_numbers:
                _note_launch(sighting, kernel, buffers)
        return spoiler.finish(result) if spoiler else result


def _note_launch(sighting: Sighting, kernel: Kernel, buffers: list[Buffer]) -> None:
    sighting.kernels.pop(kernel.name, None)
    sighting.kernels[kernel.name] = kernel
    # What is narrower than bfloat16 holds quantised data, and says nothing of the arithmetic.
    sighting.bits = min([sighting.bits, *(max(each.bits, BFLOAT16_BITS) for each in buffers if each.bits)])
    sighting.has_used_gpu |= any(is_tensor(each.array) and each.array.device.type != "cpu" for each in buffers)


def _is_capturing() -> bool:
    """A graph's launches come later, and unseen."""
    torch = sys.modules.get("torch")
    return bool(torch and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Number) and not isinstance(value, bool)


class _Spoiler:
    """Of one launch. Its outputs are what it returns, and the elements of its arguments that it changes."""

    def __init__(self, aim: Aim, sighting: Sighting, given: list[Buffer], takes_numbers: bool) -> None:
        self._aim, self._sighting, self._given, self._takes_numbers = aim, sighting, given, takes_numbers
        self._before: list[Any] | None = None
        with self._harmless():
            if _is_capturing():
                raise NotImplementedError
            self._before = [buffer.remember() for buffer in given]

    @contextlib.contextmanager
    def _harmless(self) -> Iterator[None]:
        """A fault of ours, such as a lack of memory, must not look as if the test had noticed something."""
        try:
            yield
        except Exception:
            self._sighting.was_hindered = True

    def finish(self, result: Any) -> Any:
        if self._before is None:
            return result
        with self._harmless():
            masks = [(buffer, buffer.written_since(before)) for buffer, before in zip(self._given, self._before)]
            self._before = None
            self._spoil([(buffer, written) for buffer, written in masks if written is not None])
            return self._replace(result, DEEPEST_NESTING)
        return result

    def _spoil(self, outputs: list[tuple[Buffer, Any]]) -> bool:
        self._sighting.has_output |= bool(outputs)
        if self._aim.spoil is None:
            return False
        # All are worked out before any is written, since two may be views of the same memory.
        wrongs = [(buffer, buffer.spoiled(self._aim.spoil, written, self._aim.bits)) for buffer, written in outputs]
        for buffer, wrong in wrongs:
            if wrong is not None:
                buffer.write(wrong)
                self._sighting.has_spoiled = True
        return any(wrong is not None for _, wrong in wrongs)

    def _replace(self, value: Any, depth: int) -> Any:
        """By a spoiled copy: the value itself may lie in a cache, or be the reference's too."""
        if is_array(value) or is_tensor(value):
            if any(own.overlaps(given) for own in buffers_of(value) for given in self._given):
                return value
            twin = value.clone() if is_tensor(value) else value.copy(order="K")
            return twin if self._spoil([(buffer, None) for buffer in buffers_of(twin)]) else value
        if self._takes_numbers and _is_number(value):
            return type(value)(self._replace_numbers([value])[0])
        if depth == 0 or not isinstance(value, (tuple, list, dict)):
            return value
        if isinstance(value, dict):
            twin = copy.copy(value)
            for key, each in value.items():
                twin[key] = self._replace(each, depth - 1)
            return twin
        if self._takes_numbers and isinstance(value, list) and value and all(map(_is_number, value)):
            return self._replace_numbers(value)
        items = [self._replace(each, depth - 1) for each in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)

    def _replace_numbers(self, values: list[Any]) -> list[Any]:
        array = importlib.import_module("numpy").array(values)
        return array.tolist() if self._spoil([(buffer, None) for buffer in buffers_of(array)]) else values
