"""One call of an op or its reference, with all that is watched around it."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

from . import reuse
from .allocations import Allocations, find_overruns
from .arena import Arena, Tensor
from .faults import mistake_in
from .gradients import Outputs
from .messages import Call, Misdeed
from .placement import Placed, can_place
from .subjects import Subject
from .tasks import InputWatch, Task
from .work import raises_before_work


class WatchedCall:
    def __init__(self, subject: Subject, request: Call, inputs: dict[str, Tensor]) -> None:
        self._subject, self._request, self._framework = subject, request, subject.framework
        self._placed: list[Placed] = []
        self._watch: InputWatch | None = None
        if isinstance(subject, Task):
            self.tensors = subject.make_inputs(self._framework.wrap_all(inputs))
            self._watch = InputWatch(self.tensors)
        elif request.places and can_place(self._framework):
            self._placed = [Placed(name, each, request.places[name], self._framework) for name, each in inputs.items()]
            self.tensors = {name: each.value for name, each in zip(inputs, self._placed)}
        else:
            self.tensors = self._framework.wrap_all(inputs)

    def run(self, arena: Arena, allocations: Allocations | None) -> tuple[Outputs, list[Misdeed]]:
        """Also says what it did to memory that is not its own."""
        request, framework, subject = self._request, self._framework, self._subject
        compute = functools.partial(subject.compute, self.tensors, request.gradients)
        if request.decoys is not None:
            decoys = subject.make_inputs(framework.wrap_all(arena.find(request.decoys)), turn=1)
            reused = {name: each for name, each in self.tensors.items() if not subject.is_weight(name)}
            refill = reuse.call_on_decoys(lambda: framework.call(compute), reused, decoys)
            if request.on_side_stream:
                compute = functools.partial(reuse.call_on_side_stream, compute, refill, isinstance(subject, Task))
            else:
                refill()
        # Guarding waits for the whole device, which would hide work on a wrong stream.
        watch: Any = allocations.watch() if allocations and not request.on_side_stream else contextlib.nullcontext([])
        with watch as guards:
            computed = framework.call(compute)
        watched: list[Placed | InputWatch] = [*self._placed, *filter(None, [self._watch])]
        misdeeds = [*find_overruns(guards), *(misdeed for each in watched for misdeed in each.find_misdeeds())]
        if computed.has_changed_incoming and not subject.load.in_place:
            misdeeds.append(Misdeed(kind="changed_gradient", output="", detail=""))
        changed = [each["output"] for each in misdeeds if each["kind"] == "changed_input"]
        if changed and not self._watch and all(value is None for _, value in computed.outputs):
            fix = 'give that input in_place = true, or if it is only written, fill = "output"'
            raise mistake_in(subject.code, f"it returns nothing, and writes into '{changed[0]}'; {fix}")
        return computed.outputs, misdeeds

    def raises_before_work(self) -> bool:
        compute = functools.partial(self._subject.compute, gradients=self._request.gradients)
        return raises_before_work(self._framework, compute, self.tensors)

    def describe_inputs(self) -> list[str]:
        """Only a task's are news to the agent."""
        dtype = self._subject.load.dtype
        return [
            f"{name}: {dtype if each.is_floating_point() else str(each.dtype).removeprefix('torch.')}{list(each.shape)}"
            for name, each in (self.tensors.items() if self._watch else ())
        ]
