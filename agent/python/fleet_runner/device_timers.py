"""Timers by a GPU's own clock. The device is held busy until a call's launches are queued, so the host stays out."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import itertools
import random
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from time import perf_counter_ns
from types import SimpleNamespace
from typing import Any

import numpy as np

from . import runtimes
from .cupti import TO_DEVICE, Activity, Tracer, start_tracer
from .envelope import Envelope
from .frameworks import LARGE_CACHE_BYTES, Jax, Numpy, PyTorch
from .messages import Method
from .timers import Bind, HostTimer, MakeInputs

SPIN = b"spin_kernel"
# In clock cycles: about 0.2 ms, and at the most 128 times that.
SHORTEST_SPIN = 400_000
LONGEST_HOLD = 128
# XLA lets the host run no more than 32 computations ahead.
MOST_JAX_FLUSHES = 24
# As for native kernels. AMD's runtime does not tell of its last level, which has up to 256 MB.
LEAST_FLUSH_BYTES = 256 << 20
LEAST_FLUSH_BYTES_ON_AMD = 512 << 20
# Well above the jitter of one synchronisation.
LEAST_ESCAPE_MICROSECONDS = 25
# Well above what two events add to the work between them.
MOST_UNTRACED_MICROSECONDS = 10
LARGEST_SCALAR_BYTES = 256
# Up to so much lies unused before a call's inputs, and before its outputs.
MOST_SPACER_BYTES = 96 << 20
# Larger inputs cover many places as they are.
MOST_MOVED_BYTES = 256 << 20
PROBES = 3


@functools.cache
def take_instruments(device: str) -> Any:
    """PyTorch's means of timing, as they are at the first call, which comes before the user's code is loaded."""
    gpu = getattr(sys.modules["torch"], device)
    methods = {name: getattr(gpu.Event, name) for name in ("record", "query", "synchronize", "elapsed_time")}
    return SimpleNamespace(**vars(gpu) | {"Event": type("Event", (gpu.Event,), methods)})


@functools.cache
def stream_of_turn(number: int) -> Any:
    """Unlike PyTorch's own, it is in order with the default stream, on which some ops launch whatever is current."""
    handle, driver = ctypes.c_void_p(), runtimes.loaded_driver()
    if driver is None or driver.cuStreamCreate(ctypes.byref(handle), 0):
        return None
    return take_instruments("cuda").ExternalStream(handle.value)


def measure_span(hold: Activity, launches: Sequence[Activity]) -> float | None:
    """Microseconds from the first launch's start to the last one's end. None unless all of them waited for the hold."""
    first = min((each.start for each in launches), default=0)
    # A kernel may be let in just before the one ahead of it ends.
    if first <= (hold.start + hold.end) / 2 or any(each.end < each.start for each in launches):
        return None
    return max(max(each.end for each in launches) - first, 1) / 1e3


class EventTimer(HostTimer):
    """For PyTorch: by the trace of its launches where there is one, and else by events around them."""

    def __init__(self, framework: PyTorch, inputs: MakeInputs, bind: Bind) -> None:
        super().__init__(framework, inputs, bind)
        torch: Any = sys.modules["torch"]
        self._gpu = take_instruments(framework.device)
        self.tracer = start_tracer() if framework.vendor == "nvidia" else None
        self.method = Method(timer="kernels" if self.tracer else "held_events", rotates=bool(self.tracer))
        card = self._gpu.get_device_properties(0)
        stated = max(getattr(card, name, 0) for name in ("L2_cache_size", "last_level_cache_size"))
        least = LEAST_FLUSH_BYTES_ON_AMD if framework.vendor == "amd" else LEAST_FLUSH_BYTES
        self._flush = torch.empty(max(2 * stated, least), dtype=torch.uint8, device=framework.device)
        self._start, self._end = (self._gpu.Event(enable_timing=True) for _ in range(2))
        self._hold = 1
        self._misses = self._untraced = 0
        self._tails: list[float] = []
        self._places = random.SystemRandom()
        self._moved_bytes = 0

    @contextlib.contextmanager
    def turn(self, number: int) -> Iterator[None]:
        """A launch costs a little more or less on each stream of each process, so the turns average over several."""
        with self._gpu.stream(stream_of_turn(number) if self.method["rotates"] else None):
            if self._moved_bytes:
                self._allocate(2 * MOST_SPACER_BYTES + 4 * self._moved_bytes)  # The allocator keeps it, to cut up.
            yield
        self._gpu.synchronize()
        if self._gpu.memory_reserved() - self._gpu.memory_allocated() > LARGE_CACHE_BYTES:
            self._gpu.empty_cache()  # Each stream has a cache of its own.

    @functools.cached_property
    def _originals(self) -> dict[str, Any]:
        return self._inputs()

    def sample(self, make_inputs: MakeInputs | None = None) -> tuple[float | None, Any]:
        """Some kernels have two speeds, by where their tensors lie. So each call's lie somewhere else."""
        spacers = []

        def make_between_spacers() -> dict[str, Any]:
            spacers.append(self._allocate_spacer())
            arguments = (make_inputs or self._copy_inputs)()
            size = sum(value.numel() * value.element_size() for value in arguments.values())
            self._moved_bytes = size if size <= MOST_MOVED_BYTES else 0
            spacers.append(self._allocate_spacer())
            return arguments

        return super().sample(make_between_spacers)

    def _allocate_spacer(self) -> Any:
        return self._allocate(self._places.randrange(2 << 20, MOST_SPACER_BYTES)) if self._moved_bytes else None

    def _allocate(self, size: int) -> Any:
        return self._flush.new_empty(size)

    def _copy_inputs(self) -> dict[str, Any]:
        return {name: value.clone() for name, value in self._originals.items()}

    def _time(self, call: Callable[[], Any], _arguments: dict[str, Any]) -> tuple[float | None, Any]:
        holds = self.method["timer"] != "events"
        self._gpu.synchronize()
        self._flush.zero_()
        self._gpu._sleep(self._hold * SHORTEST_SPIN if holds else 1)
        self._start.record()
        result = call()
        self._end.record()
        was_held = not self._start.query()
        self._end.synchronize()
        self._tails.append(self._time_synchronisation() - self._time_synchronisation())
        traced = list(itertools.dropwhile(lambda each: SPIN not in each.symbol, self._collect()))
        self.launches = traced[1:]
        if len({each.stream for each in traced}) != 1:
            self.coarsen(rotates=False)  # Waiting between its stream and ours would count against it.
        self._misses = 0 if was_held or not holds else self._misses + 1
        if self._misses:
            self._hold_longer()
            return None, result
        # Events resolve no less than 32 ns, and a call that launches nothing can read as zero.
        between_events = max(1e3 * self._start.elapsed_time(self._end), 0.032)
        return self._narrow(between_events, traced) if self.method["timer"] == "kernels" else between_events, result

    def _narrow(self, between_events: float, traced: list[Activity]) -> float:
        """The trace lacks some work, such as callbacks on the host. The events miss none."""
        span = measure_span(traced[0], self.launches) if self.launches else None
        if span is not None and between_events - span < MOST_UNTRACED_MICROSECONDS + span / 100:
            self._untraced = 0
            return span
        self._untraced += 1
        if self._untraced > 2:
            self.coarsen("held_events")
        return between_events

    def saw_escape(self, microseconds: float) -> bool:
        return statistics.quantiles(self._tails, n=4)[0] > max(LEAST_ESCAPE_MICROSECONDS, microseconds / 10)

    def probe(self, misleading: dict[str, Any], is_weight: Callable[[str], bool], envelope: Envelope) -> None:
        """Adds the outputs as the timed stream sees them, when the inputs too arrive on that stream.

        Until then all memory holds the decoys and their results. So work on another stream that starts too early, or
        ends too late, shows as wrong values however short it is.
        """
        misleading = misleading | {name: each for name, each in self._originals.items() if is_weight(name)}
        for _ in range(PROBES):
            self._framework.call(self._bind({name: value.clone() for name, value in misleading.items()}))
            arguments = {name: value.clone() for name, value in misleading.items()}
            call = self._bind(arguments)
            self._gpu.synchronize()
            self._gpu._sleep(16 * SHORTEST_SPIN)
            for name, value in arguments.items():
                value.copy_(self._originals[name])
            envelope.add(call())
            self._gpu.synchronize()
        self._collect()  # The next call must find no spin but its own.

    def _hold_longer(self) -> None:
        self._hold *= 2 if self._misses > 1 else 1
        if self._hold > LONGEST_HOLD:  # The call waits for the device itself, so no hold can outlast it.
            self.coarsen("events")

    def _time_synchronisation(self) -> float:
        start = perf_counter_ns()
        self._gpu.synchronize()
        return (perf_counter_ns() - start) / 1e3


@functools.cache
def compile_jax_flush() -> Any:
    jax: Any = sys.modules["jax"]
    return jax.jit(lambda words: words + np.int32(1), donate_argnums=0)


class JaxTimer(HostTimer):
    """By the trace of its launches. JAX has neither events nor a spin, so flushes of the cache hold its stream."""

    def __init__(self, framework: Jax, inputs: MakeInputs, bind: Bind, tracer: Tracer) -> None:
        super().__init__(framework, inputs, bind)
        self.method = Method(timer="kernels", rotates=False)
        self.tracer = tracer
        self._flush = compile_jax_flush()(sys.modules["jax"].numpy.zeros(LEAST_FLUSH_BYTES // 4, np.int32))
        self._hold = 3
        self._misses = 0

    def _time(self, call: Callable[[], Any], arguments: dict[str, Any]) -> tuple[float | None, Any]:
        self._finish(lambda: (arguments, self._flush))
        self._collect()
        if self.method["timer"] != "kernels":
            self.coarsen("host")
            self._flush = self._finish(lambda: compile_jax_flush()(self._flush))
            timed = super()._time(call, arguments)
            self.launches = self._collect()[1:]
            return timed
        for _ in range(self._hold):
            self._flush = compile_jax_flush()(self._flush)
        result = call()
        was_held = not self._flush.is_ready()
        self._finish(lambda: (result, self._flush))
        traced = self._collect()
        self.launches = traced[self._hold :]
        # Scalars come from the host on a stream of their own, which nothing holds.
        work = [each for each in self.launches if each.symbol != TO_DEVICE or each.moved_bytes > LARGEST_SCALAR_BYTES]
        span = measure_span(traced[self._hold - 1], work) if was_held and work else None
        self._misses = 0 if span else self._misses + 1
        self._hold *= 2 if self._misses > 1 else 1
        if self._hold > MOST_JAX_FLUSHES:
            self.coarsen("host")
        return span, result


def has_events(framework: Numpy) -> bool:
    """On Intel's cards, only a recent PyTorch can spin."""
    return (
        isinstance(framework, PyTorch)
        and framework.on_gpu
        and hasattr(getattr(sys.modules["torch"], framework.device), "_sleep")
    )


def choose_timer(framework: Numpy, inputs: MakeInputs, bind: Bind) -> HostTimer:
    if isinstance(framework, PyTorch) and has_events(framework):
        return EventTimer(framework, inputs, bind)
    if isinstance(framework, Jax) and framework.vendor == "nvidia" and (tracer := start_tracer()):
        return JaxTimer(framework, inputs, bind, tracer)
    return HostTimer(framework, inputs, bind)
