"""The least and greatest value that each output element took over many calls.

The judge works element by element, so if both bounds pass, every call would have.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .arena import Arena
from .callables import flatten
from .faults import FaultError
from .frameworks import export, real_valued
from .gradients import Outputs


class Envelope:
    def __init__(self, condense: Callable[[Outputs], Outputs], keeps_last: bool = False) -> None:
        """With `keeps_last`, both bounds are the latest call's outputs."""
        self._condense, self._keeps_last = condense, keeps_last
        self._form: dict[str, tuple[tuple[int, ...], Any]] | None = None
        self._bounds: dict[str, tuple[Any, Any]] = {}

    def add(self, result: Any) -> None:
        """Works on the outputs' own device, and keeps no hold on their memory."""
        outputs = {name: real_valued(value) for name, value in self._condense(list(flatten(result)))}
        form = {name: (tuple(value.shape), value.dtype) for name, value in outputs.items()}
        if self._form not in (None, form) and not self._keeps_last:
            raise FaultError("code", "changed its outputs' names, shapes or dtypes from one call to the next")
        self._form = form
        for name, value in outputs.items():
            library, ordered = (np, value) if isinstance(value, np.ndarray) else (sys.modules["torch"], _ordered(value))
            low, high = (ordered, ordered) if self._keeps_last else self._bounds.get(name, (ordered, ordered))
            # fmin drops a NaN and maximum keeps it, so a NaN that comes and goes is wrong in one of them.
            self._bounds[name] = library.fmin(low, ordered), library.maximum(high, ordered)

    def is_constant(self) -> bool:
        return self._keeps_last or all(bool((low == high).all()) for low, high in self._bounds.values())

    def export(self, arena: Arena) -> int:
        """Adds one set of outputs if all calls agreed, and otherwise two. Returns how many."""
        sets = 1 if self.is_constant() else 2
        for bound in range(sets):
            for name, (_, dtype) in (self._form or {}).items():
                value = self._bounds[name][bound]
                export(name, value if value.dtype == dtype else value.to(dtype), arena)
        return sets


def _ordered(tensor: Any) -> Any:
    """PyTorch cannot take the minimum of every dtype on every device."""
    if not tensor.is_floating_point():
        is_rare = str(tensor.dtype) in ("torch.uint16", "torch.uint32", "torch.uint64")
        return tensor.long() if is_rare else tensor
    return tensor.float() if tensor.element_size() < (2 if tensor.is_cuda else 4) else tensor
