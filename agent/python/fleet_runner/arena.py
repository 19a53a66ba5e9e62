"""Tensors in the memory that the agent shares with a runner."""

from __future__ import annotations

import math
import mmap
import os
import resource
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .faults import FaultError
from .messages import Arguments, DTypeTraits, Staged

ALIGNMENT = 256
SMALLEST_WINDOW = 4 << 20
# By name. The agent sends them when a runner starts.
DTYPES: dict[str, DTypeTraits] = {}


class Tensor(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    data: Any  # Its bytes, as a numpy array of uint8.


class Arena:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._descriptor, self._half = descriptor, os.fstat(descriptor).st_size // 2
        self._windows = [self._map(half, 0) for half in range(2)]
        self._free = 0
        self.outputs: list[Staged] = []

    def begin(self, given: Arguments) -> dict[str, Tensor]:
        """Starts on a request, and returns its inputs."""
        self._free = given["free"]
        self.outputs = []
        return self.find(given["inputs"])

    def find(self, described: list[Staged]) -> dict[str, Tensor]:
        return {each["name"]: self._tensor(each["dtype"], each["shape"], each["offset"]) for each in described}

    def add_output(self, name: str, dtype: str, shape: Sequence[int]) -> Tensor:
        """Room for the caller to fill."""
        if dtype not in DTYPES:
            raise FaultError("code", f"returned values of type {dtype}, which cannot be compared")
        tensor = self._tensor(dtype, shape, self._free)
        self.outputs.append({"name": name, "dtype": dtype, "shape": tensor.shape, "offset": self._free})
        self._free += -(-tensor.data.size // ALIGNMENT) * ALIGNMENT
        return tensor

    def output_sizes(self) -> list[int]:
        return [math.prod(each["shape"]) * DTYPES[each["dtype"]]["bytes"] for each in self.outputs]

    def _tensor(self, dtype: str, shape: Sequence[int], offset: int) -> Tensor:
        half = int(offset >= self._half)
        start = offset - half * self._half
        end = start + math.prod(shape) * DTYPES[dtype]["bytes"]
        if end > self._half:
            raise FaultError("out_of_memory", f"returned a tensor of shape {list(shape)}, too large for this machine")
        if end > self._windows[half].size:
            self._windows[half] = self._map(half, end)
        return Tensor(dtype, tuple(int(extent) for extent in shape), self._windows[half][start:end])

    def _map(self, half: int, end: int) -> Any:
        """Under a limit on address space, only as far as it is used."""
        is_limited = resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY
        size = min(self._half, max(1 << end.bit_length(), SMALLEST_WINDOW)) if is_limited else self._half
        try:
            return np.frombuffer(mmap.mmap(self._descriptor, size, offset=half * self._half), np.uint8)
        except OSError as error:
            raise FaultError("out_of_memory", f"has tensors that do not fit in its address space: {error}") from None
