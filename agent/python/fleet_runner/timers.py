"""Times calls of the user's code. Each call gets new copies of the inputs, since it may work in place."""

from __future__ import annotations

import gc
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

from . import gpu_use
from .envelope import Envelope
from .frameworks import Numpy, PyTorch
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
ASSUMED_L2_BYTES = 128 << 20
# Well above the jitter of one synchronisation.
LEAST_ESCAPE_MICROSECONDS = 25
PROBES = 3


class HostTimer:
    """By the host's clock, from the call until the device is idle."""

    name = "host"

    def __init__(self, framework: Numpy, inputs: MakeInputs, bind: Bind) -> None:
        self._framework = framework
        self._inputs = inputs
        self._bind = bind

    def sample(self) -> tuple[float | None, Any]:
        """Microseconds, or None for a call that does not count; and what the call returned."""
        arguments = self._inputs()
        call = self._bind(arguments)
        self._finish(lambda: arguments)
        start = time.perf_counter_ns()
        result = self._finish(call)
        return max(time.perf_counter_ns() - start, 1) / 1e3, result

    def saw_escape(self, microseconds: float) -> bool:
        """Whether the device went on working after calls that were timed at about this long."""
        return False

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
        self._cuda = torch.cuda
        self._originals = inputs()
        cache_bytes = getattr(self._cuda.get_device_properties(0), "L2_cache_size", 0) or ASSUMED_L2_BYTES
        self._flush = torch.empty(2 * cache_bytes, dtype=torch.uint8, device="cuda")
        self._start, self._end = (self._cuda.Event(enable_timing=True) for _ in range(2))
        self._hold = SHORTEST_HOLD
        self._misses = 0
        self._tails: list[float] = []

    def sample(self) -> tuple[float | None, Any]:
        call = self._bind({name: value.clone() for name, value in self._originals.items()})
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
        start = time.perf_counter_ns()
        self._cuda.synchronize()
        return (time.perf_counter_ns() - start) / 1e3


def choose_timer(framework: Numpy, inputs: MakeInputs, bind: Bind) -> HostTimer:
    has_events = framework.vendor in ("nvidia", "amd") and isinstance(framework, PyTorch)
    return (EventTimer if has_events else HostTimer)(framework, inputs, bind)


def take_samples(timer: HostTimer, envelope: Envelope) -> list[float]:
    """Warms up, then times calls, whose outputs go into the envelope."""
    envelope.add(timer.sample()[1])  # The first call may compile.
    gc.disable()
    try:
        warm = time.monotonic() + WARM_UP_SECONDS
        while time.monotonic() < warm:
            envelope.add(timer.sample()[1])

        by_timer: dict[str, list[float]] = {}
        enough = time.monotonic() + SAMPLING_SECONDS
        while True:
            microseconds, result = timer.sample()
            envelope.add(result)
            del result
            gc.collect(0)
            samples = by_timer.setdefault(timer.name, [])
            if microseconds is not None:
                samples.append(round(microseconds, 3))
            if len(samples) >= (MOST_SAMPLES if time.monotonic() < enough else FEWEST_SAMPLES):
                return samples
    finally:
        gc.enable()
