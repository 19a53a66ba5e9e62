"""Times one call of the user's code. Each call gets new copies of the inputs, since it may work in place."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from time import perf_counter_ns  # Taken before the user's code can replace it.
from typing import Any, get_args

import numpy as np

from .callables import flatten, nest
from .cupti import Activity, Tracer
from .frameworks import Numpy, PyTorch, real_valued
from .messages import Method, TimerName
from .runtimes import runtime_of

MakeInputs = Callable[[], dict[str, Any]]
Bind = Callable[[dict[str, Any]], Callable[[], Any]]


class HostTimer:
    """By the host's clock, from the call until the device is idle."""

    def __init__(self, framework: Numpy, inputs: MakeInputs, bind: Bind) -> None:
        # It only ever gets coarser.
        self.method = Method(timer="host", rotates=False)
        self.tracer: Tracer | None = None
        # What the tracer saw of the latest call.
        self.launches: list[Activity] = []
        self._framework = framework
        self._inputs = inputs
        self._bind = bind
        self._reads_outputs = False
        self._runtime = runtime_of(framework.vendor)
        self._wait = self._runtime.find_wait()

    def coarsen(self, timer: TimerName = "kernels", rotates: bool = True) -> None:
        coarser = max(self.method["timer"], timer, key=get_args(TimerName).index)
        self.method = Method(timer=coarser, rotates=self.method["rotates"] and rotates)

    @contextlib.contextmanager
    def turn(self, _number: int) -> Iterator[None]:
        """Around some calls, after which the device is idle."""
        yield

    def sample(self, make_inputs: MakeInputs | None = None) -> tuple[float | None, Any]:
        """Microseconds, or None for a call that does not count; and what the call returned."""
        arguments = (make_inputs or self._copy_inputs)()
        call = self._bind(arguments)
        if self._framework.on_gpu:
            self._wait = self._runtime.find_wait()  # The last call may have started the runtime.
        if self._reads_outputs:
            return self._time(lambda: _read(call()), arguments)
        microseconds, result = self._time(call, arguments)
        # What is no plain tensor may do its work only when it is read.
        self._reads_outputs = isinstance(self._framework, PyTorch) and any(
            _is_lazy(each) for _, each in flatten(result)
        )
        return (None, _read(result)) if self._reads_outputs else (microseconds, result)

    def saw_escape(self, microseconds: float) -> bool:
        """Whether the device went on working after calls that were timed at about this long."""
        return False

    def _copy_inputs(self) -> dict[str, Any]:
        return self._inputs()

    def _collect(self) -> list[Activity]:
        return self.tracer.collect() if self.tracer else []

    def _time(self, call: Callable[[], Any], arguments: dict[str, Any]) -> tuple[float | None, Any]:
        self._finish(lambda: arguments)
        start = perf_counter_ns()
        result = self._finish(call)
        return max(perf_counter_ns() - start, 1) / 1e3, result

    def _finish(self, call: Callable[[], Any]) -> Any:
        result = self._framework.call(call)
        if self._framework.on_gpu:
            self._wait()
        return result


def _is_lazy(value: Any) -> bool:
    torch: Any = sys.modules["torch"]
    return type(value) not in (torch.Tensor, torch.nn.Parameter, np.ndarray, list) and not np.isscalar(value)


def _read(result: Any) -> Any:
    torch: Any = sys.modules["torch"]

    def copy(value: Any) -> Any:
        if not torch.is_tensor(value):
            return real_valued(value)
        plain = torch.empty(value.shape, dtype=value.dtype, device=value.device)
        plain.copy_(value.detach())
        return plain

    return nest({name: copy(each) if _is_lazy(each) else each for name, each in flatten(result)})
