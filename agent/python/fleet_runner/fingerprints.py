"""Sums a value up so that a change to it shows. It imports only the standard library, and calls no user's code."""

from __future__ import annotations

import collections
import contextlib
import enum
import functools
import itertools
import math
import sys
import threading
import types
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

DEEPEST = 4
MOST_ITEMS = 64
MOST_LAYERS = 500
LARGEST_ARRAY = 1 << 20
# To copy twice as many, PyTorch would start threads, and a test that forks afterwards could hang.
ELEMENTS_OF_A_TENSOR = 1 << 14
PLAIN = {id(kind) for kind in (type(None), bool, int, float, complex, str, bytes)}
SEQUENCES: tuple[Any, ...] = (list, tuple, set, collections.deque)
CACHED_FUNCTION = type(functools.cache(len))
# Those that Python makes itself. Any other may be a lazy object's, which would load it.
OWN_DESCRIPTORS = (types.GetSetDescriptorType, types.MemberDescriptorType)


def attributes_of(value: Any) -> dict[str, Any]:
    kind = type(value)
    if issubclass(kind, threading.local):
        return dict(threading.local.__getattribute__(value, "__dict__"))
    for base in kind.__mro__:
        if isinstance(descriptor := vars(base).get("__dict__"), OWN_DESCRIPTORS):
            attributes: dict[str, Any] = descriptor.__get__(value)
            return attributes
    return {}


def _slots_of(value: Any) -> Iterator[tuple[str, Any]]:
    for base in type(value).__mro__:
        for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
            if isinstance(slot, types.MemberDescriptorType):
                with contextlib.suppress(AttributeError):
                    yield name, slot.__get__(value)


def _closure_of(function: Any) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):
            yield cell.cell_contents


def _class_in(module: str, name: str) -> Any:
    """For issubclass, which finds nothing if the module is not loaded."""
    found = attributes_of(sys.modules.get(module)).get(name)
    return found if isinstance(found, type) else ()


def _sum_up_contents(tensor: Any) -> int | None:
    """A kernel's writes leave a tensor's version as it was. Of a large one, evenly spread elements stand for all."""
    try:
        span = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
        # An odd step does not keep to the same columns of a matrix whose width is a power of two.
        step = math.ceil(span / ELEMENTS_OF_A_TENSOR) | 1
        sample = tensor.detach().as_strided([math.ceil(span / step)], [step]).contiguous().cpu()
        return zlib.crc32(sample.view(sys.modules["torch"].uint8).numpy())
    except (RuntimeError, TypeError):  # It has no plain memory.
        return None


class Fingerprints:
    """A library's objects, such as Triton's kernels with their caches, are not entered."""

    def __init__(self, own_modules: set[str], reads_tensors: bool) -> None:
        self._own_modules = own_modules
        self._reads_tensors = reads_tensors
        self._taken: dict[tuple[int, int], tuple[Any, int]] = {}
        self._array = _class_in("numpy", "ndarray")
        self._tensors = _class_in("torch", "Tensor"), _class_in("torch.nn", "Parameter")
        self._layer = _class_in("torch.nn", "Module")

    def take(self, value: Any, depth: int = DEEPEST) -> Any:
        if id(type(value)) in PLAIN:
            return repr(value) if type(value) in (float, complex) else value
        key = id(value), depth
        if key not in self._taken:
            try:
                contents = self._describe(value, depth - 1) if depth else ()
            except RuntimeError:  # Another thread is changing it.
                contents = ()
            self._taken[key] = value, hash(contents or (id(value),))
        return self._taken[key][1]

    def _describe(self, value: Any, depth: int) -> tuple[Any, ...]:
        kind = type(value)
        if issubclass(kind, dict):
            return dict.__len__(value), self._take_items(itertools.islice(dict.items(value), MOST_ITEMS), depth)
        for sequence in SEQUENCES:
            if issubclass(kind, sequence):
                return sequence.__len__(value), *self._take_all(sequence.__iter__(value), depth)
        if kind is self._array:
            return (value.shape, zlib.crc32(value.tobytes())) if value.nbytes <= LARGEST_ARRAY else ()
        if any(kind is each for each in self._tensors):
            version = None if value.is_inference() else value._version
            contents = _sum_up_contents(value) if self._reads_tensors and value.numel() else None
            return id(value), version, contents, str(value.dtype), value.is_leaf and value.grad is not None
        if issubclass(kind, self._layer):
            return tuple(self._take_attributes(each, min(depth, 2)) for each in self._walk_layers(value))
        if issubclass(kind, (enum.Enum, enum.EnumMeta)):
            return ()
        if issubclass(kind, type):
            return (
                (id(value), self._take_attributes(value, depth)) if self._is_own(vars(value).get("__module__")) else ()
            )
        if kind is types.FunctionType or kind is CACHED_FUNCTION:
            return self._describe_function(value, depth) if self._is_own(value.__module__) else ()
        if kind is types.SimpleNamespace or kind is threading.local or self._is_own(kind.__module__):
            return id(value), self._take_attributes(value, depth), self._take_items(_slots_of(value), depth)
        return ()

    def _describe_function(self, function: Any, depth: int) -> tuple[Any, ...]:
        if type(function) is CACHED_FUNCTION:
            return id(function), function.cache_info().currsize
        held = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values(), *_closure_of(function)]
        return id(function), self._take_attributes(function, depth), *self._take_all(held, depth)

    def _is_own(self, module: Any) -> bool:
        return type(module) is str and module in self._own_modules

    def _walk_layers(self, top: Any) -> list[Any]:
        layers = [top]
        for layer in layers:
            if len(layers) < MOST_LAYERS:
                layers += [each for each in attributes_of(layer).get("_modules", {}).values() if each is not None]
        return layers

    def _take_attributes(self, value: Any, depth: int) -> frozenset[Any]:
        def counts(name: Any, held: Any) -> bool:
            # Undoing a patch of a method leaves it bound there. A layer's children are walked by themselves.
            is_method = type(held) is types.MethodType and held.__self__ is value
            is_children = issubclass(type(value), self._layer) and name == "_modules"
            return not is_method and not is_children and not str(name).startswith("__")

        return self._take_items((each for each in attributes_of(value).items() if counts(*each)), depth)

    def _take_items(self, items: Iterable[tuple[Any, Any]], depth: int) -> frozenset[Any]:
        return frozenset((self.take(key, depth), self.take(held, depth)) for key, held in items)

    def _take_all(self, items: Iterable[Any], depth: int) -> list[Any]:
        return [self.take(each, depth) for each in itertools.islice(items, MOST_ITEMS)]
