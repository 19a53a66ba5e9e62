"""State that a module carries from call to call in plain attributes.

Each side may keep it its own way, and a cache looks just the same. So it is judged by the results of later calls.
"""

from __future__ import annotations

import collections
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from .callables import flatten
from .gradients import Outputs
from .messages import STATE

# The outputs of those calls are named after them. The agent knows these names too.
SECOND_CALL, EVAL_CALL = STATE + "second_call()", STATE + "eval_call()"
LATER_CALLS = (SECOND_CALL, EVAL_CALL)
PLAIN_VALUES = (int, float, complex, str, np.generic)
LIBRARIES = {*getattr(sys, "stdlib_module_names", ("builtins", "logging", "threading")), "torch", "triton"}


class Attributes:
    """What a module holds besides its weights and buffers, as it is now."""

    def __init__(self, module: Any) -> None:
        self._torch: Any = sys.modules["torch"]
        self._inherited = set(vars(self._torch.nn.Module()))
        self._seen: set[int] = set()
        self.tensors: list[tuple[Any, Any]] = []
        self._arrays: list[tuple[Any, Any]] = []
        self._collections: list[tuple[Any, list[Any]]] = []
        self._tables: list[tuple[dict[Any, Any], set[str], dict[Any, Any]]] = []
        for part in module.modules():
            self._keep(part)

    def have_changed(self) -> bool:
        return (
            any(not are_same(each, saved) for each, saved in self.tensors)
            or any(each.tobytes() != saved.tobytes() for each, saved in self._arrays)
            or any(not _hold_same(each, saved) for each, saved in self._collections)
            or any(
                each.keys() - spared != saved.keys() or not _hold_same(map(each.get, saved), saved.values())
                for each, spared, saved in self._tables
            )
        )

    def restore(self) -> None:
        """In place, so that what shares memory goes on doing so."""
        for tensor, saved in self.tensors:
            if tensor.grad_fn and tensor._base is None:
                tensor.detach_()
            if (tensor.shape, tensor.dtype, tensor.device) != (saved.shape, saved.dtype, saved.device):
                tensor.data = saved.clone()
            elif not are_same(tensor, saved):
                tensor.detach().copy_(saved)
        for array, saved in self._arrays:
            if array.flags.writeable:
                array[...] = saved
        for collection, items in self._collections:
            collection.clear()
            (collection.update if isinstance(collection, set) else collection.extend)(items)
        for table, spared, entries in self._tables:
            for key in table.keys() - spared - entries.keys():
                del table[key]
            for key, each in entries.items():
                table[key] = each

    def _keep(self, value: Any) -> None:
        if id(value) in self._seen or isinstance(value, self._torch.nn.Parameter):
            return
        self._seen.add(id(value))
        parts: Iterable[Any] = ()
        if self._torch.is_tensor(value):
            if value.layout == self._torch.strided and not value.is_meta:
                self.tensors.append((value, value.detach().clone()))
        elif isinstance(value, np.ndarray):
            self._arrays.append((value, value.copy()))
        elif isinstance(value, tuple):
            parts = value
        elif isinstance(value, (list, set, collections.deque)):
            self._collections.append((value, parts := list(value)))
        elif isinstance(value, (dict, self._torch.nn.Module)) or _is_record(value):
            table = value if isinstance(value, dict) else vars(value)
            spared = self._inherited if isinstance(value, self._torch.nn.Module) else set()
            entries = {key: each for key, each in table.items() if key not in spared}
            self._tables.append((table, spared, entries))
            parts = entries.values()
        for part in parts:
            self._keep(part)


def call_later(module: Any, call: Callable[[], Any], which: str) -> Outputs:
    modes = [(part, part.training) for part in module.modules()]
    try:
        if which == EVAL_CALL:
            module.eval()
        with sys.modules["torch"].no_grad():
            return copy_of((f"{which}.{name}", value) for name, value in flatten(call()))
    finally:
        for part, was_training in modes:
            part.training = was_training


def add_later_calls(outputs: Outputs, module: Any, call: Callable[[], Any], names: list[str]) -> Outputs:
    if not names:
        return outputs
    # A result may be the state itself, which the next call changes.
    return copy_of(outputs) + [each for name in names for each in call_later(module, call, name)]


def find_telling_calls(module: Any, begin: Callable[[], Callable[[], Any]]) -> Iterator[str]:
    """Those that show what a first call has left behind. `begin` resets the module, and returns a call of it."""

    def results(which: str, remembers: bool, seed: int) -> list[Any] | None:
        call = begin()
        before = Attributes(module)
        call_later(module, call, SECOND_CALL)
        if not before.have_changed():
            return None
        if not remembers:
            before.restore()
        sys.modules["torch"].manual_seed(seed)
        return [value for _, value in call_later(module, call, which)]

    def agree(one: list[Any], other: list[Any] | None) -> bool:
        return other is not None and len(one) == len(other) and all(map(are_same, one, other))

    for which in LATER_CALLS[: 1 + module.training]:
        if (later := results(which, True, 0)) is None:
            return
        # Random results would differ between the sides anyway.
        if not agree(later, results(which, False, 0)) and agree(later, results(which, True, 1)):
            yield which


def copy_of(outputs: Iterable[tuple[str, Any]]) -> Outputs:
    is_tensor = sys.modules["torch"].is_tensor
    return [(name, value.detach().clone() if is_tensor(value) else value) for name, value in outputs]


def are_same(one: Any, other: Any) -> bool:
    """Bit for bit, so that a NaN is the same as itself."""
    torch: Any = sys.modules["torch"]
    if not (torch.is_tensor(one) and torch.is_tensor(other)):
        return type(one) is type(other) and bool(np.array_equal(one, other))
    if (one.shape, one.dtype, one.device) != (other.shape, other.dtype, other.device):
        return False
    first, second = (
        each.detach().clone(memory_format=torch.contiguous_format).view(-1).view(torch.uint8) for each in (one, other)
    )
    return bool(first.equal(second))


def _hold_same(now: Iterable[Any], before: Iterable[Any]) -> bool:
    first, second = list(now), list(before)
    return len(first) == len(second) and all(
        one is other or (isinstance(one, PLAIN_VALUES) and are_same(one, other)) for one, other in zip(first, second)
    )


def _is_record(value: Any) -> bool:
    """An object such as a cache, as opposed to a kernel, a logger or a file."""
    is_standard = type(value).__module__.partition(".")[0] in LIBRARIES
    return isinstance(value, types.SimpleNamespace) or (
        hasattr(value, "__dict__") and not callable(value) and not is_standard
    )
