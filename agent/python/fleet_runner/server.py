"""A runner's loop: loads the user's code, and calls it on the agent's tensors."""

from __future__ import annotations

import contextlib
import faulthandler
import functools
import inspect
import socket
import sys
from typing import Any

from . import callables, channel, faults, keeper, messages
from .allocations import Allocations
from .arena import DTYPES, Arena, Tensor
from .calls import WatchedCall
from .checks import run_check
from .compiling import Compiling
from .device_timers import EventTimer, choose_timer, has_events, take_instruments
from .draws import Draw, Drawn
from .envelope import Envelope
from .faults import FaultError
from .frameworks import FRAMEWORKS, Numpy, PyTorch, describe_versions, export
from .gpu_use import GpuWatch
from .identity import identify
from .messages import Arguments, Call, Reply, Request, Start
from .modules import Instance, Module, is_module_class
from .peaks import measure_peaks
from .project import Project
from .sampling import Sampling
from .scripts import Script
from .simulation import Simulation
from .streams import flush_streams, reopen_streams
from .subjects import Subject
from .subsets import Subsets
from .task_draws import draw_task
from .tasks import Task
from .triton_artifacts import TritonArtifacts
from .unused import Unused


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
        if isinstance(self._framework, PyTorch) and has_events(self._framework):
            take_instruments(self._framework.device)
        self._project = Project(start)
        self._compiling = Compiling(self._project.root)
        self._gpu_watch = GpuWatch(start.vendor) if start.on_gpu and type(self._framework) is Numpy else None
        self._simulation = Simulation(start, self._project.root)
        self._code: Script | Subject | None = None
        self._load: messages.Load
        self._allocations: Allocations | None = None
        self._artifacts: TritonArtifacts | None = None
        self._sampling: Sampling
        self._is_tuned = False

    def answer(self, request: Request) -> Reply:
        """Each request has the method that its tag names."""
        self._simulation.watch()
        try:
            reply: Reply = getattr(self, messages.tag_of(type(request)))(request)
        except Exception as error:
            allowed = getattr(request, "refusal", "none")
            root = self._project.root
            if allowed == "none" or not faults.could_be_refusal(error, root, self._framework.is_reference):
                raise
            self._framework.call(lambda: None)  # A fault of the device is no refusal, and raises again here.
            report = faults.describe(error, root)
            if isinstance(request, Call) and allowed == "before_work" and not self._raises_before_work(request):
                message = report.message + "; it had begun its work, so that is no refusal"
                raise FaultError(**report._replace(message=message)._asdict()) from None
            reply = messages.Refused(report.message.removeprefix("raised "))
        if isinstance(self._code, Task):
            self._framework.release_memory()  # The other side may need all of the card.
        return reply

    def usage(self) -> list[messages.Used]:
        return [messages.Used(each) for each in (*self._compiling.reports(), *self._project.usage.reports())]

    def load(self, request: messages.Load) -> messages.Loaded:
        self._load, self._code = request, None
        self._simulation.is_for_gpu = request.task is not None
        if request.entry["kind"] == "script":
            path = self._project.find_file(request.entry["location"])
            self._code = Script(path, self._project.root, self._inspect_run)
            return messages.Loaded([str(path.resolve())])
        if request.patterns is not None:
            self._artifacts = self._artifacts or TritonArtifacts()
            self._artifacts.begin(request.patterns)
        if request.watched and not self._allocations:
            self._allocations = Allocations(self._framework, self._project.root)
        if request.task:
            self._code = Task(self._project, request, self._framework)
            return messages.Loaded([])
        code = self._project.load(request.entry, request.op, request.external)
        kind = Module if is_module_class(code) else Instance if _makes_callables(code) else Subject
        self._code = kind(code, request, self._framework)
        return messages.Loaded(identify(code, self._project.own_modules), kind is Module)

    def call(self, request: Call) -> messages.Returned:
        if isinstance(self._code, Script):
            inputs = self._arena.begin(request.given)
            used_gpu = self._code.call(inputs, callables.scalars_of(request.given["scalars"]), self._arena)
            return messages.Returned(self._left(), used_gpu, simulated=self._simulation.has_run())
        returned, sizes = self._call_subject(request)
        if self._allocations:
            self._allocations.scrub(sizes)
        held = self._allocations.weigh() if self._allocations and request.weighs else None
        if request.is_last:
            self._framework.release_memory()
        used_gpu = self._inspect_run() or returned.used_gpu
        simulated = self._simulation.has_run()
        return returned._replace(used_gpu=used_gpu, held_bytes=held, simulated=simulated, compiled=self._compiled())

    def _compiled(self) -> list[messages.Compiled]:
        return self._artifacts.news() if self._artifacts else []

    def _begin(self, given: Arguments, drops_options: bool = False) -> tuple[Subject, dict[str, Tensor]]:
        assert isinstance(self._code, Subject)
        inputs = self._arena.begin(given)
        self._code.begin(given, drops_options)
        if given["entropy"] is not None:
            self._framework.seed(given["entropy"])
        return self._code, inputs

    def _call_subject(self, request: Call) -> tuple[messages.Returned, list[int]]:
        """Puts the outputs in the arena, and also returns their sizes. It keeps no tensor."""
        subject, inputs = self._begin(request.given)
        call = WatchedCall(subject, request, inputs)
        is_partial = self._load.subset and not self._framework.on_gpu
        self._simulation.subsets = subsets = (
            Subsets(self._load.subset, [*call.tensors.values()]) if is_partial else None
        )
        try:
            outputs, misdeeds = call.run(self._arena, self._allocations)
        finally:
            self._simulation.subsets = None
        marks = subsets.mark(outputs) if subsets else []
        on_gpu = [export(name, value, self._arena) for name, value in subject.condense(outputs) + marks]
        sizes = [getattr(value, "nbytes", 0) for _, value in outputs] if self._load.task else self._arena.output_sizes()
        returned = messages.Returned(self._left(), any(on_gpu), misdeeds, inputs=call.describe_inputs())
        return returned._replace(
            bypassed=self._simulation.was_bypassed(subject.has_kernels), doubt=subject.doubt
        ), sizes

    def _raises_before_work(self, request: Call) -> bool:
        if isinstance(self._code, Script):
            return True  # Its process cannot be watched.
        try:
            subject, inputs = self._begin(request.given)
        except Exception:
            return True  # Its constructor has turned the case down.
        return WatchedCall(subject, request, inputs).raises_before_work()

    def disturb(self, request: messages.Disturb) -> messages.Drawn:
        drawn = self._draw(request)
        for name, value in drawn.outputs:
            export(name, value, self._arena)
        keys = drawn.keys if any("int" in each["dtype"] for each in self._arena.outputs) else []
        for place, each in enumerate(keys):
            export(f"keys.{place}", each, self._arena)
        chosen = list(drawn.chosen)
        return messages.Drawn(self._left(), len(keys), drawn.saw_steps, drawn.has_overflowed, chosen, drawn.terms)

    def _draw(self, request: messages.Disturb) -> Drawn:
        if isinstance(self._code, Script):
            scalars = callables.scalars_of(request.given["scalars"])
            draw = Draw(request, self._arena.begin(request.given))
            return draw.of_script(functools.partial(self._code.call, scalars=scalars, arena=self._arena))
        if isinstance(self._code, Task):
            return draw_task(self._code, request, self._framework.wrap_all(self._arena.begin(request.given)))
        subject, inputs = self._begin(request.given)

        def compute(tensors: dict[str, Any]) -> list[tuple[str, Any]]:
            if request.given["entropy"] is not None:
                self._framework.seed(request.given["entropy"])  # A draw may take two tries.
            return subject.compute(tensors, request.gradients).outputs

        return Draw(request, inputs).of_function(self._framework, compute)

    def spoil_unused(self, request: messages.SpoilUnused) -> messages.Made:
        if isinstance(self._code, Script):
            self._arena.begin(request.given)
            return messages.Made(self._left())
        subject, inputs = self._begin(request.given)
        unused = Unused(self._framework, lambda tensors: subject.call(subject.adopt(tensors)))
        for name, values in unused.spoil(inputs, [*filter(subject.is_weight, inputs), *self._load.in_place]).items():
            export(name, values, self._arena)
        return messages.Made(self._left())

    def make_inputs(self, request: messages.MakeInputs) -> messages.Made:
        function = self._project.load(request.entry, "make_inputs", external=True)
        arguments = self._arguments_in(request.given)
        tensors, scalars = callables.call_make_inputs(function, request.given, self._load.dtype, arguments)
        for name, value in tensors.items():
            export(name, value, self._arena)
        return messages.Made(self._left(), scalars)

    def make_weights(self, request: messages.MakeWeights) -> messages.Made:
        assert isinstance(self._code, Module)
        inputs = self._framework.wrap_all(self._arena.begin(request.given))
        weights, trained = self._code.draw_weights(request.given, inputs)
        for name, value in weights.items():
            export(name, value, self._arena)
        return messages.Made(self._left(), trained=trained)

    def check(self, request: messages.Check) -> messages.Checked:
        function = self._project.load(request.entry, "check", external=True)
        inputs = self._arguments_in(request.given)
        actual, expected = (
            self._framework.wrap_all(self._arena.find(each)) for each in (request.actual, request.expected)
        )
        return run_check(function, actual, expected, inputs, self._load.dtype, self._project.root)

    def _arguments_in(self, given: Arguments) -> dict[str, Any]:
        return self._framework.wrap_all(self._arena.begin(given)) | callables.scalars_of(given["scalars"])

    def rehearse(self, request: messages.Rehearse) -> messages.Rehearsed:
        """Pays for what only a process's first timed call costs: compiling, and loading kernels."""
        sampling = self._begin_timing(request.given)[1]
        self._is_tuned |= sampling.call_first()
        sampling.envelope.is_constant()
        del sampling
        self._framework.release_memory()
        return messages.Rehearsed(self._is_tuned)

    def time(self, request: messages.Time) -> messages.Sampled:
        self._sampling = self._begin_timing(request.given, request.keeps_last)[1]
        self._is_tuned |= self._sampling.call_first()
        self._sampling.warm_up()
        return messages.Sampled(self._sampling.timer.method)

    def take_turn(self, request: messages.TakeTurn) -> messages.Sampled:
        samples = self._sampling.take_turn(request)
        return messages.Sampled(self._sampling.timer.method, samples)

    def end_timing(self, _request: messages.EndTiming) -> messages.Timed:
        escaped, kernels = self._sampling.finish()
        sets = self._sampling.envelope.export(self._arena)
        del self._sampling
        self._framework.release_memory()
        self._inspect_run()
        return messages.Timed(self._left(), sets, escaped, self._is_tuned, kernels, self._compiled(), self._versions)

    def probe_streams(self, request: messages.ProbeStreams) -> messages.Timed:
        subject, sampling = self._begin_timing(request.given, request.keeps_last)
        assert isinstance(sampling.timer, EventTimer)
        decoys = self._framework.wrap_all(self._arena.find(request.decoys))
        sampling.timer.probe(subject.make_inputs(decoys, turn=1), subject.is_weight, sampling.envelope)
        sets = sampling.envelope.export(self._arena)
        return messages.Timed(self._left(), sets)

    def measure_peaks(self, request: messages.MeasurePeaks) -> messages.Measured:
        return measure_peaks(request.dtype, self._framework.on_gpu)

    def _begin_timing(self, given: Arguments, keeps_last: bool = False) -> tuple[Subject, Sampling]:
        subject, inputs = self._begin(given, drops_options=True)
        timer = choose_timer(
            self._framework,
            lambda: subject.make_inputs(self._framework.wrap_all(inputs)),
            lambda tensors: subject.prepare(subject.adopt(tensors)),
        )
        make_unseen = subject.make_unseen_inputs if isinstance(subject, Task) else None
        return subject, Sampling(timer, Envelope(subject.condense, keeps_last), make_unseen)

    def _inspect_run(self) -> bool:
        if not self._load.external:
            self._project.refuse_installed_copies()  # A call can import what loading did not.
        return self._gpu_watch is not None and self._gpu_watch.has_seen_use()

    def _left(self) -> messages.Left:
        return {"outputs": self._arena.outputs, "has_children": keeper.has_children()}


def _makes_callables(code: Any) -> bool:
    """Any other class, such as a dtype's, is called as a function is."""
    return inspect.isclass(code) and any("__call__" in vars(each) for each in code.__mro__)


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
            reply = server.answer(_read(message))
            for each in (*server.usage(), reply):
                _answer(agent, each)
    except BaseException as error:
        may_need_gpu = not start.on_gpu and not start.is_reference
        fault = (faults.describe_without_gpu if may_need_gpu else faults.describe)(error, start.root)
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
