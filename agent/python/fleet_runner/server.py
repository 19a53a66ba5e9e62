"""A runner's loop: loads the user's code, and calls it on the agent's tensors."""

from __future__ import annotations

import contextlib
import faulthandler
import functools
import json
import socket
import statistics
import sys
from collections.abc import Callable
from typing import Any

from . import callables, channel, faults, keeper, messages, reuse
from .allocations import Allocations, find_overruns
from .arena import DTYPES, Arena, Tensor
from .draws import Draw
from .envelope import Envelope
from .faults import FaultError
from .frameworks import FRAMEWORKS, Numpy, describe_versions, export
from .gpu_use import GpuWatch
from .gradients import Computed, Outputs, differentiate
from .identity import identify
from .messages import Arguments, Call, Misdeed, Reply, Request, Start
from .peaks import measure_peaks
from .placement import Placed, can_place
from .project import Project
from .scripts import Script
from .streams import flush_streams, reopen_streams
from .timers import EventTimer, HostTimer, choose_timer, take_samples
from .unused import Unused
from .work import raises_before_work


class Server:
    def __init__(self, start: Start, arena_fd: int) -> None:
        DTYPES.update({row["name"]: row for row in start.dtypes})
        self._arena = Arena(arena_fd)
        try:
            self._framework = FRAMEWORKS[start.framework](start.vendor, start.is_reference)
            self._framework.open_device()
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise FaultError("machine", f"this machine cannot run {start.framework}: {cause}") from error
        self._versions = describe_versions(start.framework)
        self._project = Project(start)
        self._gpu_watch = GpuWatch() if start.on_gpu and type(self._framework) is Numpy else None
        self._code: Script | Callable[..., Any] | None = None
        self._external = False
        self._allocations: Allocations | None = None

    def answer(self, request: Request) -> Reply:
        """Each request has the method that its tag names."""
        try:
            reply: Reply = getattr(self, messages.tag_of(type(request)))(request)
        except Exception as error:
            allowed = request.refusal if isinstance(request, (Call, messages.MakeInputs)) else "none"
            root = self._project.root
            if allowed == "none" or not faults.could_be_refusal(error, root, self._framework.is_reference):
                raise
            self._framework.call(lambda: None)  # A fault of the device is no refusal, and raises again here.
            report = faults.describe(error, root)
            if isinstance(request, Call) and allowed == "before_work" and not self._raises_before_work(request):
                message = report.message + "; it had begun its work, so that is no refusal"
                raise FaultError(**report._replace(message=message)._asdict()) from None
            return messages.Refused(report.message.removeprefix("raised "))
        return reply

    def load(self, request: messages.Load) -> messages.Loaded:
        self._external = request.external
        if request.entry["kind"] == "script":
            path = self._project.find_file(request.entry["location"])
            self._code = Script(path, self._project.root, self._inspect_run)
            return messages.Loaded([str(path.resolve())])
        if request.watched and not self._allocations:
            self._allocations = Allocations(self._framework, self._project.root)
        self._code = self._project.load(request.entry, request.op, self._external)
        return messages.Loaded(identify(self._code, self._project.own_modules))

    def call(self, request: Call) -> messages.Returned:
        inputs = self._arena.begin(request.given)
        if isinstance(self._code, Script):
            used_gpu = self._code.call(inputs, _scalars_of(request.given), self._arena)
            return messages.Returned(self._left(), used_gpu)
        used_gpu, misdeeds = self._call_function(request, inputs)
        if self._allocations:
            self._allocations.scrub(self._arena.output_sizes())
        held = self._allocations.weigh() if self._allocations and request.weighs else None
        if request.is_last:
            self._framework.release_memory()
        used_gpu = self._inspect_run() or used_gpu
        return messages.Returned(self._left(), used_gpu, misdeeds, held)

    def _bind(self, given: Arguments) -> Callable[[dict[str, Any]], Any]:
        assert callable(self._code)
        function, scalars = self._code, _scalars_of(given)
        if self._framework.is_reference:
            scalars = callables.without_unwanted(function, scalars, _options_of(given))
        return lambda tensors: callables.bind(function, tensors, scalars)()

    def _compute(self, request: Call | messages.Disturb, tensors: dict[str, Any]) -> Computed:
        return differentiate(self._framework, self._bind(request.given), tensors, request.gradients)

    def _place(self, request: Call, inputs: dict[str, Tensor]) -> tuple[dict[str, Any], list[Placed]]:
        places = request.places if can_place(self._framework) else {}
        placed = {name: Placed(name, inputs[name], places[name], self._framework) for name in inputs if name in places}
        tensors = {name: each.value for name, each in placed.items()} or self._framework.wrap_all(inputs)
        return tensors, list(placed.values())

    def _call_function(self, request: Call, inputs: dict[str, Tensor]) -> tuple[bool, list[Misdeed]]:
        """Puts the outputs in the arena. Says whether any lay on a GPU, and what the op did to memory not its own."""
        framework = self._framework
        tensors, placed = self._place(request, inputs)
        compute = functools.partial(self._compute, request, tensors)
        if request.decoys is not None:
            decoys = framework.wrap_all(self._arena.find(request.decoys))
            refill = reuse.call_on_decoys(lambda: framework.call(compute), tensors, decoys)
            if request.on_side_stream:
                compute = functools.partial(reuse.call_on_side_stream, compute, refill)
            else:
                refill()
        # Guarding waits for the whole device, which would hide work on a wrong stream.
        allocations = None if request.on_side_stream else self._allocations
        watch: Any = allocations.watch() if allocations else contextlib.nullcontext([])
        with watch as guards:
            computed = framework.call(compute)
        on_gpu = [export(name, value, self._arena) for name, value in computed.outputs]
        misdeeds = [*find_overruns(guards), *(misdeed for each in placed for misdeed in each.find_misdeeds())]
        if computed.has_changed_incoming and not any(each.is_in_place for each in placed):
            misdeeds.append(Misdeed(kind="changed_gradient", output="", detail=""))
        return any(on_gpu), misdeeds

    def _raises_before_work(self, request: Call) -> bool:
        if isinstance(self._code, Script):
            return True  # Its process cannot be watched.
        tensors, _ = self._place(request, self._arena.begin(request.given))
        return raises_before_work(self._framework, functools.partial(self._compute, request), tensors)

    def disturb(self, request: messages.Disturb) -> messages.Drawn:
        def compute(tensors: dict[str, Any]) -> Outputs:
            return self._compute(request, tensors).outputs

        draw = Draw(request, self._arena.begin(request.given))
        if isinstance(self._code, Script):
            call = functools.partial(self._code.call, scalars=_scalars_of(request.given), arena=self._arena)
            drawn = draw.of_script(call)
        else:
            drawn = draw.of_function(self._framework, compute)
        for name, value in drawn.outputs:
            export(name, value, self._arena)
        keys = drawn.keys if any("int" in each["dtype"] for each in self._arena.outputs) else []
        for place, each in enumerate(keys):
            export(f"keys.{place}", each, self._arena)
        return messages.Drawn(self._left(), len(keys), drawn.saw_steps, drawn.has_overflowed, list(drawn.chosen))

    def spoil_unused(self, request: messages.SpoilUnused) -> messages.Made:
        inputs = self._arena.begin(request.given)
        if not isinstance(self._code, Script):
            for name, values in Unused(self._framework, self._bind(request.given)).spoil(inputs).items():
                export(name, values, self._arena)
        return messages.Made(self._left())

    def make_inputs(self, request: messages.MakeInputs) -> messages.Made:
        function = self._project.load(request.entry, "make_inputs", external=True)
        arguments = {**self._framework.wrap_all(self._arena.begin(request.given)), **_scalars_of(request.given)}
        tensors, scalars = callables.call_make_inputs(function, request, arguments)
        for name, value in tensors.items():
            export(name, value, self._arena)
        return messages.Made(self._left(), scalars)

    def rehearse(self, request: messages.Rehearse) -> messages.Ready:
        """Pays for what only a process's first timed call costs: compiling, and loading kernels."""
        envelope = Envelope()
        envelope.add(self._timer_for(request.given).sample()[1])
        envelope.is_constant()
        del envelope
        self._framework.release_memory()
        return messages.Ready()

    def time(self, request: messages.Time) -> messages.Timed:
        timer, envelope = self._timer_for(request.given), Envelope()
        samples = take_samples(timer, envelope)
        name, escaped = timer.name, timer.saw_escape(statistics.median(samples))
        sets = envelope.export(self._arena)
        del timer, envelope
        self._framework.release_memory()
        self._inspect_run()
        return messages.Timed(self._left(), sets, name, samples, escaped, self._versions)

    def probe_streams(self, request: messages.ProbeStreams) -> messages.Timed:
        timer, envelope = self._timer_for(request.given), Envelope()
        assert isinstance(timer, EventTimer)
        timer.probe(self._arena.find(request.decoys), envelope)
        sets = envelope.export(self._arena)
        return messages.Timed(self._left(), sets, timer.name)

    def measure_peaks(self, request: messages.MeasurePeaks) -> messages.Measured:
        return measure_peaks(request.dtype, self._framework.on_gpu)

    def _timer_for(self, given: Arguments) -> HostTimer:
        assert callable(self._code)
        scalars = callables.without_unwanted(self._code, _scalars_of(given), _options_of(given))
        bind = functools.partial(callables.bind, self._code, scalars=scalars)
        return choose_timer(self._framework, self._arena.begin(given), bind)

    def _inspect_run(self) -> bool:
        if not self._external:
            self._project.refuse_installed_copies()  # A call can import what loading did not.
        return self._gpu_watch is not None and self._gpu_watch.has_seen_use()

    def _left(self) -> messages.Left:
        return {"outputs": self._arena.outputs, "has_children": keeper.has_children()}


def serve(start: Start, control_fd: int, arena_fd: int) -> None:
    """Answers requests until the agent leaves or one of them faults."""
    agent = socket.socket(fileno=control_fd)
    reopen_streams(line_buffered=True)
    faulthandler.enable(all_threads=False)
    faulthandler.register(keeper.SHOW_STACK, all_threads=False)
    try:
        server = Server(start, arena_fd)
        _answer(agent, messages.Ready())
        while message := channel.receive(agent):
            _answer(agent, server.answer(_read(message)))
    except BaseException as error:
        fault = faults.describe(error, start.root)
        with contextlib.suppress(OSError, ValueError):
            sys.stderr.write(fault.trace)
        _answer(agent, fault)


def _read(message: channel.Message) -> Request:
    try:
        return messages.read_request(message)
    except (TypeError, ValueError) as error:
        raise FaultError("machine", f"the runner does not understand its agent: {error}") from None


def _answer(agent: socket.socket, reply: Reply) -> None:
    flush_streams()
    channel.send(agent, messages.write_reply(reply))


def _scalars_of(given: Arguments) -> dict[str, Any]:
    return {scalar["name"]: json.loads(scalar["literal"]) for scalar in given["scalars"]}


def _options_of(given: Arguments) -> list[str]:
    return [scalar["name"] for scalar in given["scalars"] if scalar["is_option"]]
