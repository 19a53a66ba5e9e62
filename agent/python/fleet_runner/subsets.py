"""Runs only some blocks of a simulated launch, and finds the outputs' elements that they have written for good."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .faults import FaultError
from .gradients import Outputs
from .messages import Subset
from .torch_steps import start_of, tensors_in


class Written(NamedTuple):
    """By one launch, into one storage."""

    addresses: Any
    # A tensor that keeps the storage from being used again, and the storage's bytes after the launch.
    holder: Any
    contents: Any


class Subsets:
    """For one call of an op."""

    def __init__(self, subsets: list[Subset], inputs: list[Any]) -> None:
        self._subsets = subsets
        self._inputs = inputs
        self._launches = 0
        self._has_chosen = self._has_left_out = False
        self._written: dict[int, Written] = {}
        # Of the launch under way, if only some of its blocks run.
        self._choose: Callable[[tuple[int, int, int], tuple[int, int, int]], None] | None = None
        self._stores: list[list[Any]] = []
        self._atomics: list[Any] = []
        self._is_block_sound = True

    @staticmethod
    def hook(interpreter: Any, find: Callable[[], Subsets | None]) -> None:
        def listen(name: str, listener: Callable[..., None]) -> None:
            original = getattr(interpreter.InterpreterBuilder, name)

            def method(builder: Any, *arguments: Any, **keywords: Any) -> Any:
                if (subsets := find()) and subsets._choose:
                    listener(subsets, builder, *arguments)
                return original(builder, *arguments, **keywords)

            setattr(interpreter.InterpreterBuilder, name, method)

        listen("set_grid_idx", lambda own, builder, *index: own._choose(index, builder.grid_dim))
        listen("create_masked_load", lambda own, _, pointers, mask, *_more: own._load(_addresses(pointers, mask)))
        listen(
            "create_masked_store", lambda own, _, pointers, _value, mask, *_more: own._store(_addresses(pointers, mask))
        )
        listen("create_atomic_rmw", lambda own, _, _kind, pointers, *_more: own._atomics.append(pointers.data.ravel()))
        listen("create_atomic_cas", lambda own, *_more: own._doubt_block())

    def launch(self, executor: Any, run: Callable[[], Any], arguments: list[Any]) -> None:
        place = self._launches
        if place > 0 and self._subsets[0]["launch"] is None:
            fix = "say which it is for, as in subset = { 1 = [0, 1] }, where the first is 0"
            raise FaultError("mistake", f"the op launches several kernels, so 'subset' must {fix}")
        subset = next((each for each in self._subsets if each["launch"] in (None, place)), None)
        kernel, lists = executor.fn, subset["blocks"] if subset else []
        left_out = []

        def choose(index: tuple[int, int, int], grid: tuple[int, int, int]) -> None:
            block = index[0] + grid[0] * (index[1] + grid[1] * index[2])
            runs = all(block in ids or block - math.prod(grid) in ids for ids in lists)
            executor.fn = kernel if runs else lambda **_arguments: left_out.append(block)
            self._stores.append([])
            self._is_block_sound = True

        self._choose, self._stores, self._atomics = choose if subset else None, [], []
        try:
            run()
        finally:
            self._choose = None
        self._launches += 1
        self._has_chosen |= subset is not None
        if subset and (left_out or self._has_left_out):
            self._note_writes(tensors_in([getattr(each, "base", each) for each in arguments]))
            self._has_left_out = True
        elif subset:
            self._inputs += tensors_in([getattr(each, "base", each) for each in arguments])

    def mark(self, outputs: Outputs) -> Outputs:
        """For each output, which of its elements are to be judged."""
        if self._launches and not self._has_chosen:
            raise FaultError("mistake", f"'subset' names none of the op's {self._launches} launches; the first is 0")
        return [(f"#written:{name}", self._mask_of(value)) for name, value in outputs if self._has_left_out]

    def _load(self, addresses: Any) -> None:
        """After blocks were left out, only the inputs and what sound blocks wrote are sure to hold the right values."""
        if not self._has_left_out:
            return
        is_known = np.zeros(len(addresses), bool)
        for start, end in map(_extent_of, tensors_in(self._inputs)):
            is_known |= (addresses >= start) & (addresses < end) & (start not in self._written)
        for written in self._written.values():
            is_known |= np.isin(addresses, written.addresses)
        if not is_known.all():
            self._doubt_block()

    def _store(self, addresses: Any) -> None:
        if self._is_block_sound:
            self._stores[-1].append(addresses)

    def _doubt_block(self) -> None:
        self._is_block_sound = False

    def _note_writes(self, tensors: list[Any]) -> None:
        stored = np.concatenate([np.zeros(0, np.uint64), *(each for block in self._stores for each in block)])
        atomics = np.concatenate([np.zeros(0, np.uint64), *self._atomics])
        for tensor in tensors:
            start, end = _extent_of(tensor)
            own = stored[(stored >= start) & (stored < end)]
            # Blocks that were left out would have added to it, or changed what an earlier launch wrote.
            is_shared = bool(((atomics >= start) & (atomics < end)).any())
            if len(own) or is_shared or start in self._written:
                self._written[start] = Written(own[: 0 if is_shared else None], tensor, _bytes_of(tensor).copy())

    def _mask_of(self, value: Any) -> Any:
        shape = tuple(np.shape(value)) if not tensors_in(value) else tuple(value.shape)
        if not tensors_in(value) or value.numel() == 0 or not (written := self._written.get(start_of(value))):
            return np.zeros(shape, bool)
        item = value.element_size()
        offsets = value.storage_offset() + sum(
            place * stride for place, stride in zip(np.indices(shape, sparse=True), value.stride())
        )
        is_changed = (
            (_bytes_of(value) != written.contents)[: len(written.contents) // item * item].reshape(-1, item).any(1)
        )
        return np.isin(start_of(value) + offsets * item, written.addresses.astype(np.int64)) & ~is_changed[offsets]


def _addresses(pointers: Any, mask: Any) -> Any:
    return pointers.data[np.broadcast_to(mask.data, pointers.data.shape)]


def _extent_of(tensor: Any) -> tuple[int, int]:
    return start_of(tensor), start_of(tensor) + tensor.untyped_storage().nbytes()


def _bytes_of(tensor: Any) -> Any:
    torch: Any = sys.modules["torch"]
    return torch.tensor([], dtype=torch.uint8).set_(tensor.untyped_storage()).numpy()
