"""Tensors in the memory that the agent shares with a runner."""

from __future__ import annotations

import math
import mmap
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .faults import FaultError
from .messages import Arguments, DTypeTraits, Staged

ALIGNMENT = 256
# By name. The agent sends them when a runner starts.
DTYPES: dict[str, DTypeTraits] = {}


class Tensor(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    data: Any  # Its bytes, as a numpy array of uint8.


class Arena:
    def __init__(self, descriptor: int) -> None:
        self._bytes = np.frombuffer(mmap.mmap(descriptor, os.fstat(descriptor).st_size), np.uint8)
        os.close(descriptor)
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
        end = offset + math.prod(shape) * DTYPES[dtype]["bytes"]
        if end > self._bytes.size:
            raise FaultError("out_of_memory", f"returned a tensor of shape {list(shape)}, too large for this machine")
        return Tensor(dtype, tuple(int(extent) for extent in shape), self._bytes[offset:end])
