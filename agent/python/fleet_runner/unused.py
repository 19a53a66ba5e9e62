"""Finds the elements of the inputs that a reference never uses, such as a cache's slots past a sequence's end."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .arena import Tensor
from .callables import flatten
from .draws import values_of
from .frameworks import Numpy, PyTorch, real_valued
from .gradients import Call, differentiate

# Where there is no gradient to go by, each costs a call of the reference.
MOST_GUESSES = 48
# An element is unused if none of these changes anything. A NaN alone could fail a comparison, as its value did.
STAND_INS = (np.nan, 1e4, -1e4)


class Unused:
    def __init__(self, framework: Numpy, call: Call) -> None:
        self._framework, self._call = framework, call

    def spoil(self, inputs: dict[str, Tensor], kept: list[str]) -> dict[str, Any]:
        """The inputs that have such elements, with NaN in them. Those that are `kept` stay as they are."""
        spoilt: dict[str, Any] = {}
        # A reference may raise on a NaN that it does use, and on this case anyway.
        with np.errstate(all="ignore"), contextlib.suppress(Exception):
            expected = self._run(inputs, {})
            for name, tensor in inputs.items():
                if not tensor.dtype.startswith("float") or not tensor.shape or tensor.data.size == 0 or name in kept:
                    continue
                values = values_of(tensor)

                def is_unused(where: Any, name: str = name, values: Any = values) -> bool:
                    changes = (spoilt | {name: np.where(where, each, values)} for each in STAND_INS)
                    return bool(where.any()) and all(self._gives(expected, inputs, each) for each in changes)

                guesses = self._by_gradient(inputs, name) if isinstance(self._framework, PyTorch) else None
                where = next(filter(is_unused, guesses or [_search_rows(values.shape, is_unused)]), None)
                if where is not None:
                    spoilt[name] = np.where(where, np.nan, values)
        return spoilt

    def _run(self, inputs: dict[str, Tensor], changes: dict[str, Any]) -> list[Any]:
        given = {name: _holding(each, changes.get(name, values_of(each))) for name, each in inputs.items()}
        results = [real_valued(value) for _, value in flatten(self._call(self._framework.wrap_all(given)))]
        return [np.array(each if isinstance(each, np.ndarray) else each.cpu().double().numpy()) for each in results]

    def _gives(self, expected: list[Any], inputs: dict[str, Tensor], changes: dict[str, Any]) -> bool:
        with contextlib.suppress(Exception):
            results = self._run(inputs, changes)
            return len(results) == len(expected) and all(map(np.array_equal, results, expected))
        return False

    def _by_gradient(self, inputs: dict[str, Tensor], name: str) -> list[Any] | None:
        """The elements whose gradient is 0, and since that may be chance, the rows of such."""
        with contextlib.suppress(Exception):
            tensors = self._framework.wrap_all({key: _holding(each, values_of(each)) for key, each in inputs.items()})
            idle = differentiate(self._framework, self._call, tensors, [name]).outputs[-1][1].cpu().numpy() == 0
            return [idle, np.broadcast_to(idle.all(-1, keepdims=True), idle.shape)]
        return None


def _holding(tensor: Tensor, values: Any) -> Tensor:
    return tensor._replace(data=np.array(values, tensor.dtype).reshape(-1).view(np.uint8))


def _search_rows(shape: tuple[int, ...], is_unused: Callable[[Any], bool]) -> Any:
    """Halves stretches of rows, and first those beside one that is unused, since a kernel's tile ends there."""
    rows = math.prod(shape[:-1]) if len(shape) > 1 else shape[0]
    found = np.zeros(rows, bool)

    def spread(chosen: Any) -> Any:
        return np.repeat(chosen, math.prod(shape) // rows).reshape(shape)

    def rank(stretch: range) -> tuple[bool, int]:
        return bool(found[max(stretch.start - 1, 0) : stretch.stop + 1].any()), len(stretch)

    waiting = list(_halves(range(rows)))
    for _ in range(MOST_GUESSES):
        if not waiting:
            break
        waiting.remove(stretch := max(waiting, key=rank))
        tried = found.copy()
        tried[stretch.start : stretch.stop] = True
        if is_unused(spread(tried)):
            found = tried
        else:
            waiting += _halves(stretch)
    return spread(found)


def _halves(stretch: range) -> Iterator[range]:
    if len(stretch) > 1:
        yield from (stretch[len(stretch) // 2 :], stretch[: len(stretch) // 2])
