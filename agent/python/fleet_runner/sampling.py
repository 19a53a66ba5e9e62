"""One process's timed calls of one benchmark, made in turns with another process."""

from __future__ import annotations

import contextlib
import gc
import statistics
from collections.abc import Iterator
from time import monotonic  # Taken before the user's code can replace it.

from .cupti import Activity
from .envelope import Envelope
from .kernel_times import sum_up_kernels
from .messages import KernelTime, TakeTurn
from .timers import HostTimer, MakeInputs

WARM_UP_SECONDS = 0.025
# A first call that launches so many more kernels than the second is trying them out.
TUNING_LAUNCHES = 10


class Sampling:
    def __init__(self, timer: HostTimer, envelope: Envelope, make_unseen: MakeInputs | None = None) -> None:
        """With `make_unseen`, no call's inputs were seen before, so nothing can be remembered."""
        self.timer, self.envelope = timer, envelope
        self._make_unseen = make_unseen
        self._samples: list[float] = []
        self._calls: list[list[Activity]] = []

    def call_first(self) -> bool:
        """It may compile. Returns whether the op chose among kernels, as each process may do differently."""
        with self._turn(0):
            self._sample()
            first = len(self.timer.launches)
            if first > TUNING_LAUNCHES:
                self._sample()
        return first > len(self.timer.launches) + TUNING_LAUNCHES

    def warm_up(self) -> None:
        """Until it is also known how the op can be timed."""
        warm = monotonic() + WARM_UP_SECONDS
        with self._turn(0):
            while self._sample() is None or monotonic() < warm:
                pass

    def take_turn(self, request: TakeTurn) -> list[float]:
        self.timer.coarsen(**request.method)
        samples: list[float] = []
        enough = monotonic() + request.seconds
        with self._turn(request.number):
            microseconds = self._sample()
            if monotonic() < enough:
                microseconds = None  # It paid for the change of process and stream, which is nothing to a long call.
            while True:
                if microseconds is not None:
                    samples.append(round(microseconds, 3))
                    self._calls.append(self.timer.launches)
                if len(samples) >= (request.most if monotonic() < enough else request.fewest):
                    break
                microseconds = self._sample()
        self._samples += samples
        return samples

    def finish(self) -> tuple[bool, list[KernelTime]]:
        """Whether work escaped the timer, and each kernel's time."""
        local_memory: dict[bytes, int] = {}
        tracer = self.timer.tracer
        if tracer or self._make_unseen:  # Only a call on the benchmark's own inputs can be judged.
            with tracer.measure_local_memory(local_memory) if tracer else contextlib.nullcontext():
                self.envelope.add(self.timer.sample()[1])
        return self.timer.saw_escape(statistics.median(self._samples)), sum_up_kernels(self._calls, local_memory)

    @contextlib.contextmanager
    def _turn(self, number: int) -> Iterator[None]:
        gc.disable()
        try:
            with self.timer.turn(number):
                yield
        finally:
            gc.enable()

    def _sample(self) -> float | None:
        microseconds, result = self.timer.sample(self._make_unseen)
        if not self._make_unseen:
            self.envelope.add(result)
        del result
        gc.collect(0)
        return microseconds
