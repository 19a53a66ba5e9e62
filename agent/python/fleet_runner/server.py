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

from . import callables, channel, faults, keeper, reuse
from .allocations import Allocations, find_overrun
from .arena import Arena, Tensor
from .channel import Message
from .draws import Draw
from .envelope import Envelope
from .faults import FaultError
from .frameworks import FRAMEWORKS, Jax, Numpy, describe_versions, export
from .gpu_use import GpuWatch
from .gradients import Computed, Outputs, differentiate
from .identity import identify
from .peaks import measure_peaks
from .placement import Placed, can_place
from .project import Project
from .scripts import Script
from .streams import flush_streams, reopen_streams
from .timers import EventTimer, HostTimer, choose_timer, take_samples
from .unused import Unused
from .work import raises_before_work

CHANGED_INCOMING = (
    "changed the gradient that its backward pass was given, which a residual branch shares; if that is meant, give an "
    "input in_place = true"
)


class Server:
    def __init__(self, settings: Message, arena_fd: int) -> None:
        self._arena = Arena(arena_fd)
        try:
            self._framework = FRAMEWORKS[settings["framework"]](settings["vendor"], settings["is_reference"])
            self._framework.open_device()
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise FaultError("machine", f"this machine cannot run {settings['framework']}: {cause}") from error
        self._versions = describe_versions(settings["framework"])
        self._project = Project(settings)
        self._gpu_watch = GpuWatch() if settings["on_gpu"] and type(self._framework) is Numpy else None
        self._code: Script | Callable[..., Any] | None = None
        self._external = False
        self._allocations: Allocations | None = None

    def answer(self, request: Message) -> Message:
        try:
            reply: Message = getattr(self, request["do"])(request)
        except Exception as error:
            allowed, root = request.get("refusal", "none"), self._project.root
            if allowed == "none" or not faults.could_be_refusal(error, root, self._framework.is_reference):
                raise
            self._framework.call(lambda: None)  # A fault of the device is no refusal, and raises again here.
            report = faults.describe(error, root)
            if allowed == "before_work" and not self._raises_before_work(request):
                report["message"] += "; it had begun its work, so that is no refusal"
                raise FaultError(**report) from None
            return {"refused": report["message"].removeprefix("raised ")}
        return reply

    def load(self, request: Message) -> Message:
        entry, self._external = request["entry"], request["external"]
        if entry["kind"] == "script":
            path = self._project.find_file(entry["location"])
            self._code = Script(path, self._project.root, self._inspect_run)
            return {"identity": [str(path.resolve())]}
        if request["watched"] and not self._allocations:
            self._allocations = Allocations(self._framework, self._project.root)
        self._code = self._project.load(entry, request["op"], self._external)
        return {"identity": identify(self._code, self._project.own_modules)}

    def call(self, request: Message) -> Message:
        inputs = self._arena.begin(request)
        if isinstance(self._code, Script):
            return self._reply(used_gpu=self._code.call(inputs, _scalars_of(request), self._arena))
        used_gpu, misdeed = self._call_function(request, inputs)
        if self._allocations:
            self._allocations.scrub(self._arena.output_sizes())
        held = self._allocations.weigh() if self._allocations and request.get("weighs") else None
        if request.get("last", True):
            self._framework.release_memory()
        return self._reply(used_gpu=self._inspect_run() or used_gpu, misdeed=misdeed, held=held)

    def _bind(self, request: Message) -> Callable[[dict[str, Any]], Any]:
        assert callable(self._code)
        function, scalars = self._code, _scalars_of(request)
        if self._framework.is_reference:
            scalars = callables.without_unwanted(function, scalars, _options_of(request))
        return lambda tensors: callables.bind(function, tensors, scalars)()

    def _compute(self, request: Message, tensors: dict[str, Any]) -> Computed:
        return differentiate(self._framework, self._bind(request), tensors, request.get("gradients", []))

    def _place(self, request: Message, inputs: dict[str, Tensor]) -> tuple[dict[str, Any], list[Placed]]:
        places = request.get("places", {}) if can_place(self._framework) else {}
        placed = {name: Placed(name, inputs[name], places[name], self._framework) for name in inputs if name in places}
        tensors = {name: each.value for name, each in placed.items()} or self._framework.wrap_all(inputs)
        return tensors, list(placed.values())

    def _call_function(self, request: Message, inputs: dict[str, Tensor]) -> tuple[bool, str]:
        """Puts the outputs in the arena. Says whether any lay on a GPU, and what the op did to memory not its own."""
        framework = self._framework
        tensors, placed = self._place(request, inputs)
        compute = functools.partial(self._compute, request, tensors)
        if "decoys" in request:
            decoys = framework.wrap_all(self._arena.find(request["decoys"]))
            refill = reuse.call_on_decoys(lambda: framework.call(compute), tensors, decoys)
            if request["side_stream"]:
                compute = functools.partial(reuse.call_on_side_stream, compute, refill)
            else:
                refill()
        # Guarding waits for the whole device, which would hide work on a wrong stream.
        allocations = None if request.get("side_stream") else self._allocations
        watch: Any = allocations.watch() if allocations else contextlib.nullcontext([])
        with watch as guards:
            computed = framework.call(compute)
        on_gpu = [export(name, value, self._arena) for name, value in computed.outputs]
        misdeeds = [find_overrun(guards), *(each.find_misdeed() for each in placed)]
        if computed.has_changed_incoming and not any(each.is_in_place for each in placed):
            misdeeds.append(CHANGED_INCOMING)
        return any(on_gpu), next(filter(None, misdeeds), "")

    def _raises_before_work(self, request: Message) -> bool:
        if isinstance(self._code, Script):
            return True  # Its process cannot be watched.
        tensors, _ = self._place(request, self._arena.begin(request))
        return raises_before_work(self._framework, functools.partial(self._compute, request), tensors)

    def draw(self, request: Message) -> Message:
        def compute(tensors: dict[str, Any]) -> Outputs:
            return self._compute(request, tensors).outputs

        draw = Draw(request, self._arena.begin(request))
        script = self._code if isinstance(self._code, Script) else None
        drawn = None if script else draw.of_steps(self._framework, compute)
        saw_steps = bool(drawn)
        if drawn:
            outputs, keys = drawn.outputs, drawn.keys
        else:
            inputs, keys = draw.of_inputs()
            outputs = []
            # It may turn down values that are a little off, such as probabilities that no longer add up to 1.
            with contextlib.suppress(Exception):
                if script:
                    script.call(inputs, _scalars_of(request), self._arena)
                elif isinstance(self._framework, Jax):
                    outputs, saw_steps = draw.of_jax(compute, self._framework.wrap_all(inputs))
                else:
                    outputs = compute(self._framework.wrap_all(inputs))
        for name, value in outputs:
            export(name, value, self._arena)
        keys = keys if any("int" in each["dtype"] for each in self._arena.outputs) else []
        for place, each in enumerate(keys):
            export(f"keys.{place}", each, self._arena)
        seen = {"overflows": drawn.has_overflowed, "chosen": drawn.chosen} if drawn else {}
        return self._reply(keys=len(keys), saw_steps=saw_steps, **seen)

    def spoil_unused(self, request: Message) -> Message:
        inputs = self._arena.begin(request)
        spoilt = {} if isinstance(self._code, Script) else Unused(self._framework, self._bind(request)).spoil(inputs)
        for name, values in spoilt.items():
            export(name, values, self._arena)
        return self._reply()

    def make_inputs(self, request: Message) -> Message:
        function = self._project.load(request["entry"], "make_inputs", external=True)
        arguments = {**self._framework.wrap_all(self._arena.begin(request)), **_scalars_of(request)}
        tensors, scalars = callables.call_make_inputs(function, request, arguments)
        for name, value in tensors.items():
            export(name, value, self._arena)
        return self._reply(scalars=scalars)

    def rehearse(self, request: Message) -> Message:
        """Pays for what only a process's first timed call costs: compiling, and loading kernels."""
        envelope = Envelope()
        envelope.add(self._timer_for(request).sample()[1])
        envelope.is_constant()
        del envelope
        self._framework.release_memory()
        return {}

    def time(self, request: Message) -> Message:
        timer, envelope = self._timer_for(request), Envelope()
        samples = take_samples(timer, envelope)
        escaped = timer.saw_escape(statistics.median(samples))
        found = {"timer": timer.name, "samples": samples, "escaped": escaped, "versions": self._versions}
        sets = envelope.export(self._arena)
        del timer, envelope
        self._framework.release_memory()
        self._inspect_run()
        return self._reply(sets=sets, **found)

    def probe_streams(self, request: Message) -> Message:
        timer, envelope = self._timer_for(request), Envelope()
        assert isinstance(timer, EventTimer)
        timer.probe(self._arena.find(request["decoys"]), envelope)
        return self._reply(sets=envelope.export(self._arena))

    def peaks(self, request: Message) -> Message:
        return measure_peaks(request["dtype"], self._framework.on_gpu)

    def _timer_for(self, request: Message) -> HostTimer:
        assert callable(self._code)
        scalars = callables.without_unwanted(self._code, _scalars_of(request), _options_of(request))
        bind = functools.partial(callables.bind, self._code, scalars=scalars)
        return choose_timer(self._framework, self._arena.begin(request), bind)

    def _inspect_run(self) -> bool:
        if not self._external:
            self._project.refuse_installed_copies()  # A call can import what loading did not.
        return self._gpu_watch is not None and self._gpu_watch.has_seen_use()

    def _reply(self, **more: object) -> Message:
        return {"outputs": self._arena.outputs, "has_children": keeper.has_children(), **more}


def serve(settings: Message, control_fd: int, arena_fd: int) -> None:
    """Answers requests until the agent leaves or one of them faults."""
    agent = socket.socket(fileno=control_fd)
    reopen_streams(line_buffered=True)
    faulthandler.enable(all_threads=False)
    faulthandler.register(keeper.SHOW_STACK, all_threads=False)
    try:
        server = Server(settings, arena_fd)
        _answer(agent, {})
        while request := channel.receive(agent):
            _answer(agent, server.answer(request))
    except BaseException as error:
        fault = faults.describe(error, settings["root"])
        with contextlib.suppress(OSError, ValueError):
            sys.stderr.write(fault.get("trace", ""))
        _answer(agent, {"fault": fault})


def _answer(agent: socket.socket, reply: Message) -> None:
    flush_streams()
    channel.send(agent, reply)


def _scalars_of(request: Message) -> dict[str, Any]:
    return {scalar["name"]: json.loads(scalar["literal"]) for scalar in request["scalars"]}


def _options_of(request: Message) -> list[str]:
    return [scalar["name"] for scalar in request["scalars"] if scalar["is_option"]]
