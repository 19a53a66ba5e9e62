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

from . import callables, channel, faults, keeper
from .allocations import Allocations, find_overrun
from .arena import Arena, Tensor
from .channel import Message
from .envelope import Envelope
from .faults import FaultError
from .frameworks import FRAMEWORKS, Numpy, describe_versions, export
from .gpu_use import GpuWatch
from .gradients import Outputs, differentiate
from .identity import identify
from .peaks import measure_peaks
from .placement import Placed, can_place
from .project import Project
from .scripts import Script
from .streams import flush_streams, reopen_streams
from .timers import EventTimer, HostTimer, choose_timer, take_samples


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
            refusal = faults.as_refusal(
                error, request.get("refusal", "none"), self._project.root, self._framework.is_reference
            )
            if not refusal:
                raise
            self._framework.call(lambda: None)  # A fault of the device is no refusal, and raises again here.
            return {"refused": refusal}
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
        inputs, scalars = self._arena.begin(request), _scalars_of(request)
        if isinstance(self._code, Script):
            return self._reply(used_gpu=self._code.call(inputs, scalars, self._arena))
        assert self._code
        used_gpu, misdeed = self._call_function(self._code, request, inputs, scalars)
        if self._allocations:
            self._allocations.scrub(self._arena.output_sizes())
        held = self._allocations.weigh() if self._allocations and request.get("weighs") else None
        if request.get("last", True):
            self._framework.release_memory()
        return self._reply(used_gpu=self._inspect_run() or used_gpu, misdeed=misdeed, held=held)

    def _call_function(
        self, function: Callable[..., Any], request: Message, inputs: dict[str, Tensor], scalars: dict[str, Any]
    ) -> tuple[bool, str]:
        """Puts the outputs in the arena. Says whether any lay on a GPU, and what the op did to memory not its own."""
        framework = self._framework
        if framework.is_reference:
            scalars = callables.without_unwanted(function, scalars, _options_of(request))
        places = request.get("places", {}) if can_place(framework) else {}
        placed = {name: Placed(name, inputs[name], places[name], framework) for name in inputs if name in places}
        tensors = {name: each.value for name, each in placed.items()} or framework.wrap_all(inputs)

        def compute() -> Outputs:
            if names := request.get("gradients"):
                return differentiate(
                    framework,
                    lambda given: callables.bind(function, given, scalars)(),
                    tensors,
                    names,
                    request["jitter"],
                )
            return list(callables.flatten(callables.bind(function, tensors, scalars)()))

        watch: Any = self._allocations.watch() if self._allocations else contextlib.nullcontext([])
        with watch as guards:
            outputs = framework.call(compute)
        on_gpu = [export(name, value, self._arena) for name, value in outputs]
        misdeeds = [find_overrun(guards), *(each.find_misdeed() for each in placed.values())]
        return any(on_gpu), next(filter(None, misdeeds), "")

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
