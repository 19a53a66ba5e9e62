"""Whether an op that raises has begun its work by then. One that has is at fault, and has not turned a case down."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .frameworks import Numpy, PyTorch
from .numpy_steps import arrays_in, replace_arrays
from .torch_steps import MOVES, is_view, make_mode, name_of, start_of, tensors_in

Compute = Callable[[dict[str, Any]], Any]
# No kernel is likely to write it.
UNWRITTEN = 91


def raises_before_work(framework: Numpy, compute: Compute, tensors: dict[str, Any]) -> bool:
    """Calls the op again, and watches. Checks, allocations and copies are no work."""
    watch: _TorchWatch | _NumpyWatch = _TorchWatch() if isinstance(framework, PyTorch) else _NumpyWatch()
    try:
        watch.run(compute, tensors)
    except Exception:
        framework.call(lambda: None)  # A fault of the device raises again here.
        return not watch.has_seen_work()
    return False


def _is_work(is_float: bool, is_bool: bool, size: int) -> bool:
    """A check computes truth values, or a single integer."""
    return not is_bool and size > (0 if is_float else 1)


class _NumpyWatch:
    """It sees nothing of JAX's and TensorFlow's tensors."""

    def __init__(self) -> None:
        self._has_computed = False

    def run(self, compute: Compute, tensors: dict[str, Any]) -> None:
        def intercept(array: Any, ufunc: Any, method: str, *operands: Any, **keywords: Any) -> Any:
            options = {name: replace_arrays(value, np.asarray) for name, value in keywords.items()}
            result = getattr(ufunc, method)(*replace_arrays(operands, np.asarray), **options)
            for each in arrays_in(np.asarray(result) if isinstance(result, np.generic) else result):
                self._has_computed |= _is_work(
                    each.dtype.kind in "fc", each.dtype.kind == "b", min(each.size, array.size)
                )
            return replace_arrays(result, lambda each: each.view(type(array)))

        watched = type("Watched", (np.ndarray,), {"__array_ufunc__": intercept})
        compute({name: replace_arrays(value, lambda each: each.view(watched)) for name, value in tensors.items()})

    def has_seen_work(self) -> bool:
        return self._has_computed


class _TorchWatch:
    """A kernel that PyTorch does not launch shows by what it writes."""

    def __init__(self) -> None:
        self._has_computed = False
        # By storage, a tensor and what it held after the last of PyTorch's own steps.
        self._contents: dict[int, tuple[Any, Any]] = {}

    def run(self, compute: Compute, tensors: dict[str, Any]) -> None:
        with make_mode(self._handle):
            compute(tensors)

    def has_seen_work(self) -> bool:
        return self._has_computed or any(not _bytes_of(each).equal(held) for each, held in self._contents.values())

    def _handle(self, _mode: Any, operator: Any, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        result = operator(*arguments, **keywords)
        if is_view(operator):
            return result
        name, is_bool = name_of(operator), sys.modules["torch"].bool
        has_input = any(each.numel() > 0 for each in tensors_in(arguments))
        for made in tensors_in(result):
            if name not in MOVES and has_input:
                self._has_computed |= _is_work(made.is_floating_point(), made.dtype == is_bool, made.numel())
            if made.numel() == 0:
                continue
            if "empty" in name:
                made.fill_(UNWRITTEN)
            start = start_of(made)
            whole = self._contents.get(start, (made,))[0]
            self._contents[start] = whole, _bytes_of(whole).clone()
        return result


def _bytes_of(tensor: Any) -> Any:
    return tensor.detach().contiguous().reshape(-1).view(sys.modules["torch"].uint8)
