"""Times calls of the user's code. Each call gets new copies of the inputs, since it may work in place."""

from __future__ import annotations

import functools
import gc
import statistics
import sys
from collections.abc import Callable
from time import monotonic, perf_counter_ns  # Taken before the user's code can replace them.
from types import SimpleNamespace
from typing import Any

import numpy as np

from . import gpu_use
from .callables import flatten, nest
from .envelope import Envelope
from .frameworks import Numpy, PyTorch, real_valued
from .messages import STATE

MakeInputs = Callable[[], dict[str, Any]]
Bind = Callable[[dict[str, Any]], Callable[[], Any]]

WARM_UP_SECONDS = 0.025
SAMPLING_SECONDS = 0.25
FEWEST_SAMPLES = 4
MOST_SAMPLES = 40

# In clock cycles: about 0.2 ms and 25 ms.
SHORTEST_HOLD = 400_000
LONGEST_HOLD = 128 * SHORTEST_HOLD
# As for native kernels. AMD's runtime does not tell of its last level, which has up to 256 MB.
LEAST_FLUSH_BYTES = 256 << 20
LEAST_FLUSH_BYTES_ON_AMD = 512 << 20
# Well above the jitter of one synchronisation.
LEAST_ESCAPE_MICROSECONDS = 25
PROBES = 3


@functools.cache
def take_instruments() -> Any:
    """PyTorch's means of timing, as they are at the first call, which comes before the user's code is loaded."""
    cuda = sys.modules["torch"].cuda
    methods = {name: getattr(cuda.Event, name) for name in ("record", "query", "synchronize", "elapsed_time")}
    return SimpleNamespace(**vars(cuda) | {"Event": type("Event", (cuda.Event,), methods)})


class HostTimer:
    """By the host's clock, from the call until the device is idle."""

    name = "host"

    def __init__(self, framework: Numpy, inputs: MakeInputs, bind: Bind) -> None:
        self._framework = framework
        self._inputs = inputs
        self._bind = bind
        self._reads_outputs = False

    def sample(self, make_inputs: MakeInputs | None = None) -> tuple[float | None, Any]:
        """Microseconds, or None for a call that does not count; and what the call returned."""
        arguments = (make_inputs or self._copy_inputs)()
        call = self._bind(arguments)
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

    def _time(self, call: Callable[[], Any], arguments: dict[str, Any]) -> tuple[float | None, Any]:
        self._finish(lambda: arguments)
        start = perf_counter_ns()
        result = self._finish(call)
        return max(perf_counter_ns() - start, 1) / 1e3, result

    def _finish(self, call: Callable[[], Any]) -> Any:
        result = self._framework.call(call)
        if self._framework.on_gpu:
            gpu_use.synchronize()
        return result


class EventTimer(HostTimer):
    """By events on PyTorch's stream, which spins until both events and the call's launches are queued."""

    name = "held_events"

    def __init__(self, framework: Numpy, inputs: MakeInputs, bind: Bind) -> None:
        super().__init__(framework, inputs, bind)
        torch: Any = sys.modules["torch"]
        self._cuda = take_instruments()
        stated = getattr(self._cuda.get_device_properties(0), "L2_cache_size", 0)
        least = LEAST_FLUSH_BYTES_ON_AMD if torch.version.hip else LEAST_FLUSH_BYTES
        self._flush = torch.empty(max(2 * stated, least), dtype=torch.uint8, device="cuda")
        self._start, self._end = (self._cuda.Event(enable_timing=True) for _ in range(2))
        self._hold = SHORTEST_HOLD
        self._misses = 0
        self._tails: list[float] = []

    @functools.cached_property
    def _originals(self) -> dict[str, Any]:
        return self._inputs()

    def _copy_inputs(self) -> dict[str, Any]:
        return {name: value.clone() for name, value in self._originals.items()}

    def _time(self, call: Callable[[], Any], _arguments: dict[str, Any]) -> tuple[float | None, Any]:
        self._cuda.synchronize()
        self._flush.zero_()
        self._cuda._sleep(self._hold)
        self._start.record()
        result = call()
        self._end.record()
        was_held = not self._start.query()
        self._end.synchronize()
        self._tails.append(self._time_synchronisation() - self._time_synchronisation())
        counts = was_held or self.name == "events"
        self._misses = 0 if counts else self._misses + 1
        if self._misses > 1:
            self._hold_longer()
        # Events resolve no less than 32 ns, and a call that launches nothing can read as zero.
        return max(1e3 * self._start.elapsed_time(self._end), 0.032) if counts else None, result

    def saw_escape(self, microseconds: float) -> bool:
        return statistics.quantiles(self._tails, n=4)[0] > max(LEAST_ESCAPE_MICROSECONDS, microseconds / 10)

    def probe(self, misleading: dict[str, Any], envelope: Envelope) -> None:
        """Adds the outputs as the timed stream sees them, when the inputs too arrive on that stream.

        Until then all memory holds the decoys and their results. So work on another stream that starts too early, or
        ends too late, shows as wrong values however short it is.
        """
        misleading = misleading | {name: each for name, each in self._originals.items() if name.startswith(STATE)}
        for _ in range(PROBES):
            self._framework.call(self._bind({name: value.clone() for name, value in misleading.items()}))
            arguments = {name: value.clone() for name, value in misleading.items()}
            call = self._bind(arguments)
            self._cuda.synchronize()
            self._cuda._sleep(16 * SHORTEST_HOLD)
            for name, value in arguments.items():
                value.copy_(self._originals[name])
            envelope.add(call())
            self._cuda.synchronize()

    def _hold_longer(self) -> None:
        self._hold *= 2
        if self._hold > LONGEST_HOLD:  # The call waits for the device itself, so no hold can outlast it.
            self._hold, self.name = 1, "events"

    def _time_synchronisation(self) -> float:
        start = perf_counter_ns()
        self._cuda.synchronize()
        return (perf_counter_ns() - start) / 1e3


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


def choose_timer(framework: Numpy, inputs: MakeInputs, bind: Bind) -> HostTimer:
    has_events = framework.vendor in ("nvidia", "amd") and isinstance(framework, PyTorch)
    return (EventTimer if has_events else HostTimer)(framework, inputs, bind)


def take_samples(timer: HostTimer, envelope: Envelope, make_unseen: MakeInputs | None) -> list[float]:
    """Warms up, then times calls, whose outputs go into the envelope.

    With `make_unseen`, no call's inputs were seen before, so nothing can be remembered. Only the last is then judged.
    """

    def sample() -> float | None:
        microseconds, result = timer.sample(make_unseen)
        if not make_unseen:
            envelope.add(result)
        return microseconds

    sample()  # The first call may compile.
    gc.disable()
    try:
        warm = monotonic() + WARM_UP_SECONDS
        while monotonic() < warm:
            sample()

        by_timer: dict[str, list[float]] = {}
        samples: list[float] = []
        enough = monotonic() + SAMPLING_SECONDS
        while len(samples) < (MOST_SAMPLES if monotonic() < enough else FEWEST_SAMPLES):
            microseconds = sample()
            gc.collect(0)
            samples = by_timer.setdefault(timer.name, [])
            if microseconds is not None:
                samples.append(round(microseconds, 3))
        if make_unseen:
            name = timer.name
            envelope.add(timer.sample()[1])
            timer.name = name
        return samples
    finally:
        gc.enable()
