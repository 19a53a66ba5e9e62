"""Lays an op's inputs out in guarded buffers, and tells afterwards what it did to them."""

from __future__ import annotations

import mmap
from collections.abc import Iterator
from typing import Any

import numpy as np

from .arena import ALIGNMENT, DTYPES, Tensor
from .frameworks import Numpy, PyTorch
from .messages import Misdeed, Place

GUARD_BYTES = 4096
# In a float it is NaN, so what strays outside an input spoils the result too.
FILLER = 0xFF
MAP_NORESERVE = 0x4000


def allocate_aligned(size: int) -> Any:
    """numpy's own are aligned to 16 bytes only."""
    room: Any = np.ndarray(size + ALIGNMENT, np.uint8)
    start = -room.ctypes.data % ALIGNMENT
    return room[start : start + size]


class Placed:
    """One input. `value` is what the op gets."""

    def __init__(self, name: str, tensor: Tensor, place: Place, framework: Numpy) -> None:
        self._name, self._tensor, self._place = name, tensor, place["arrangement"]
        self.is_in_place: bool = place["in_place"]
        self._item = DTYPES[tensor.dtype]["bytes"]
        self._torch = framework if isinstance(framework, PyTorch) else None
        size = self._place["span"] * self._item + GUARD_BYTES
        self._memory = self._lay_out_sparsely(size) if place["is_vast"] else self._lay_out(size)
        self._original = None if place["is_vast"] else self._memory.clone() if self._torch else self._memory.copy()
        self.value = self._view(self._memory, tensor.dtype)

    def find_misdeeds(self) -> Iterator[Misdeed]:
        before, after, name = self._original, self._memory, self._name
        if before is None or (before.equal(after) if self._torch else np.array_equal(before, after)):
            return
        changed = (before != after).cpu().numpy() if self._torch else before != after
        elements = self._elements_in(changed.view(np.uint8))
        has_changed = elements.any()
        elements[...] = 0
        if changed.any():
            yield Misdeed(kind="overrun", output=name, detail=f"outside its input '{name}'")
        if has_changed and not self.is_in_place:
            yield Misdeed(kind="changed_input", output=name, detail="give the input in_place = true")

    def _lay_out(self, size: int) -> Any:
        memory = allocate_aligned(size)
        is_dense = self._place["span"] * self._item == self._tensor.data.size and 0 not in self._place["strides"]
        memory[size - GUARD_BYTES if is_dense else 0 :] = FILLER
        self._elements_in(memory)[...] = self._dense()
        return self._torch.move_bytes(memory) if self._torch else memory

    def _lay_out_sparsely(self, size: int) -> Any:
        """Only the pages that hold elements are touched."""
        if self._torch and self._torch.on_gpu:
            memory = self._torch.allocate_bytes(size)
            self._view(memory, self._tensor.dtype).copy_(self._torch.wrap(self._tensor))
            return memory
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_NORESERVE
        memory = np.frombuffer(mmap.mmap(-1, size, flags), np.uint8)
        self._elements_in(memory)[...] = self._dense()
        return self._torch.move_bytes(memory) if self._torch else memory

    def _dense(self) -> Any:
        return self._tensor.data.view(f"u{self._item}").reshape(self._tensor.shape)

    def _elements_in(self, memory: Any, dtype: str = "") -> Any:
        strides = [stride * self._item for stride in self._place["strides"]]
        start = self._place["start"] * self._item
        return np.ndarray(self._tensor.shape, dtype or f"u{self._item}", memory, start, strides)

    def _view(self, memory: Any, dtype: str) -> Any:
        if not self._torch:
            return self._elements_in(memory, dtype)
        return self._torch.view_bytes(memory, dtype, self._tensor.shape, self._place["strides"], self._place["start"])


def can_place(framework: Numpy) -> bool:
    """The tensors of JAX and TensorFlow have no strides, and cannot be written."""
    return type(framework) in (Numpy, PyTorch)
