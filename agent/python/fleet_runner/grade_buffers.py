"""Finds the arrays and tensors among a call's values, sees which elements it wrote, and replaces those."""

from __future__ import annotations

import contextlib
import functools
import math
import sys
from collections.abc import Iterator
from typing import Any, Callable
from unittest import mock

from .grade_spoils import applies, spoil_values

DEEPEST_NESTING = 4
# Finite and small, so that reading it by mistake does no harm, and unlikely to be anybody's result.
FILLING = {True: 0.0123291015625, False: 85}


class Buffer:
    """An array or tensor of real numbers or integers."""

    library: Any
    # Of a significand; None for integers.
    bits: int | None

    def __init__(self, array: Any) -> None:
        self.array = array

    def place(self) -> tuple[Any, ...]:
        raise NotImplementedError

    def overlaps(self, other: Buffer) -> bool:
        raise NotImplementedError

    def pattern(self) -> Any:
        """A view as integers, in which NaN equals itself."""
        raise NotImplementedError

    def remember(self) -> Any:
        raise NotImplementedError

    def write(self, values: Any) -> None:
        raise NotImplementedError

    def _widened(self) -> Any:
        raise NotImplementedError

    def _narrowed(self, values: Any) -> Any:
        raise NotImplementedError

    def written_since(self, before: Any) -> Any:
        """A flat mask, or None if nothing has changed."""
        written = (self.pattern() != before).reshape(-1)
        return written if written.any() else None

    def spoiled(self, spoil: str, written: Any, test_bits: int) -> Any:
        """None if the spoil does not apply, or would change nothing. Without `written`, all is."""
        bits = None if self.bits is None else min(self.bits, test_bits)
        if not applies(spoil, bits):
            return None
        values = self._widened().reshape(-1)
        if written is None:
            written = self.library.ones_like(values, dtype=bool)
        wrong = self._narrowed(spoil_values(spoil, self.library, values, written, bits)).reshape(self.array.shape)
        # By value, since minus zero is no other result than zero.
        now = type(self)(wrong)._widened().reshape(-1)
        return wrong if ((now != values) & ((now == now) | (values == values))).any() else None


class NumpyBuffer(Buffer):
    def __init__(self, array: Any) -> None:
        self.library = sys.modules["numpy"]
        super().__init__(self.library.asarray(array))
        self.bits = self.library.finfo(array.dtype).nmant + 1 if array.dtype.kind == "f" else None

    def place(self) -> tuple[Any, ...]:
        return self.array.__array_interface__["data"][0], self.array.shape, self.array.strides, self.array.dtype.str

    def overlaps(self, other: Buffer) -> bool:
        return isinstance(other, NumpyBuffer) and self.library.may_share_memory(self.array, other.array)

    def pattern(self) -> Any:
        return self.array.view(f"u{self.array.itemsize}")

    def remember(self) -> Any:
        return self.pattern().copy()

    def write(self, values: Any) -> None:
        self.array[...] = values

    def spoiled(self, spoil: str, written: Any, test_bits: int) -> Any:
        with self.library.errstate(all="ignore"):
            return super().spoiled(spoil, written, test_bits)

    def _widened(self) -> Any:
        return self.array.astype("float32") if self.bits and self.array.itemsize < 4 else self.array

    def _narrowed(self, values: Any) -> Any:
        return values.astype(self.array.dtype)


class TorchBuffer(Buffer):
    def __init__(self, array: Any) -> None:
        self.library = sys.modules["torch"]
        super().__init__(array.data)  # Autograd is not to see the spoil.
        self.bits = 1 - round(math.log2(self.library.finfo(array.dtype).eps)) if array.is_floating_point() else None

    def place(self) -> tuple[Any, ...]:
        return self.array.data_ptr(), tuple(self.array.shape), self.array.stride(), self.array.dtype

    def overlaps(self, other: Buffer) -> bool:
        return isinstance(other, TorchBuffer) and self._storage() == other._storage()

    def _storage(self) -> int:
        return int(self.array.data_ptr() - self.array.storage_offset() * self.array.element_size())

    def pattern(self) -> Any:
        return self.array.view(getattr(self.library, f"int{8 * self.array.element_size()}"))

    def remember(self) -> Any:
        return self.pattern().clone()

    def write(self, values: Any) -> None:
        self.array.copy_(values)

    def _widened(self) -> Any:
        if self.bits is None:
            return self.array.long()
        return self.array.float() if self.array.element_size() < 4 else self.array

    def _narrowed(self, values: Any) -> Any:
        return values.to(self.array.dtype)


def is_tensor(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_array(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("numpy"), "ndarray", ()))


def buffers_of(value: Any) -> list[Buffer]:
    """Two for complex numbers, and none for what is no dense array of numbers."""
    if is_array(value) and value.size > 0:
        if value.dtype.kind == "c":
            return buffers_of(value.real) + buffers_of(value.imag)
        return [NumpyBuffer(value)] if value.dtype.kind in "fiu" and value.itemsize <= 8 else []
    if not is_tensor(value):
        return []
    torch = sys.modules["torch"]
    try:
        if value.layout != torch.strided or value.is_quantized or value.dtype == torch.bool or not value.data_ptr():
            return []
        if value.is_complex():
            return [TorchBuffer(value.data.real), TorchBuffer(value.data.imag)]
        return [TorchBuffer(value)] if value.numel() > 0 else []
    except (RuntimeError, TypeError):  # It has no memory, as under torch.compile or vmap, or a packed dtype.
        return []


def arrays_in(value: Any, depth: int = DEEPEST_NESTING) -> Iterator[Any]:
    if is_array(value) or is_tensor(value):
        yield value
    elif depth > 0 and isinstance(value, (tuple, list, dict)):
        for each in value.values() if isinstance(value, dict) else value:
            yield from arrays_in(each, depth - 1)
    elif type(value).__module__.startswith("triton.") and is_tensor(base := getattr(value, "base", None)):
        yield base  # A descriptor, or a reinterpreted tensor.


def buffers_in(value: Any) -> list[Buffer]:
    found = {buffer.place(): buffer for array in arrays_in(value) for buffer in buffers_of(array)}
    return list(found.values())


@contextlib.contextmanager
def filled_allocations(is_own: Callable[[str], bool]) -> Iterator[None]:
    """Fresh memory often holds the same kernel's result from the run before, and a write of it would not show."""

    def filling(allocate: Any) -> Any:
        @functools.wraps(allocate)
        def allocate_filled(*arguments: Any, **keywords: Any) -> Any:
            fresh = allocate(*arguments, **keywords)
            for buffer in buffers_of(fresh) if is_own(sys._getframe(1).f_code.co_filename) else ():
                with contextlib.suppress(RuntimeError):  # Some dtypes cannot be filled.
                    buffer.array[...] = FILLING[buffer.bits is not None]
            return fresh

        return allocate_filled

    numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
    allocators = [(library, name) for library in (numpy, torch) for name in ("empty", "empty_like", "empty_strided")]
    with contextlib.ExitStack() as patches:
        for owner, name in [*allocators, (getattr(torch, "Tensor", None), "new_empty")]:
            if hasattr(owner, name):
                patches.enter_context(mock.patch.object(owner, name, filling(getattr(owner, name))))
        yield
