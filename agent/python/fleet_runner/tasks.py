"""A task's Model, or a solution to it. Each runner makes the inputs itself, on its device, from the case's seed."""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import sys
from collections.abc import Callable, Iterator
from typing import Any

from . import carried, digests, task_weights, weights
from .callables import call_fitting
from .frameworks import Numpy, PyTorch
from .gradients import Computed, Outputs
from .messages import STATE, Arguments, Load, Misdeed
from .modules import Holder
from .project import Project
from .subjects import Subject
from .task_files import TaskFile, load_solution


class Task(Subject):
    def __init__(self, project: Project, load: Load, framework: Numpy) -> None:
        assert load.task
        assert isinstance(framework, PyTorch)
        self._torch: Any = sys.modules["torch"]
        self._project, self._device = project, framework.device
        self._path = project.find_file(load.task["location"])
        self._file = TaskFile(self._path, {})
        self._solution = None
        if load.entry != load.task:
            path = project.find_file(load.entry["location"])
            self._solution = load_solution(path, self._file, project.import_file)
            self.has_kernels = b"@triton.jit" in path.read_bytes()
        super().__init__(self._solution or self._file.module.Model, load, framework)
        self._dims: dict[str, int] | None = None
        self._given: Arguments
        self._holder: Holder
        # Set if the Model may carry state in them.
        self._attributes: carried.Attributes | None = None
        self._native: Task | None = None
        self._weights: dict[str, Any] = {}
        # By the Model's name for a weight, the solution's.
        self._names: dict[str, str] = {}
        self._keywords: dict[str, Any] = {}
        self._scalars_made: dict[str, Any] = {}
        self._order: list[str] = []
        self._turns = itertools.count(2)

    def native(self) -> Task:
        """The Model as KernelBench runs it, in the cell's dtype."""
        self._native = self._native or Task(self._project, self.load._replace(carrier=self.load.dtype), self.framework)
        return self._native

    def begin(self, given: Arguments, drops_options: bool = False) -> None:
        self._given = given
        if given["dims"] != self._dims:
            self._dims = None
            self._construct(TaskFile(self._path, given["dims"]))
            self._dims = given["dims"]

    def make_inputs(self, tensors: dict[str, Any], turn: int = 0) -> dict[str, Any]:
        torch = self._torch
        on_device = torch.device(self._device) if self.framework.on_gpu else contextlib.nullcontext()
        varied = (
            _drawing_from(list(tensors.values())) if self._given["is_varied"] and tensors else contextlib.nullcontext()
        )
        with weights.seeded(self._given["seed"] + turn, self.framework.on_gpu), on_device, varied:
            made = self._file.get_inputs()
        self._order = list(made)
        self._scalars_made = {name: each for name, each in made.items() if not torch.is_tensor(each)}
        return {name: self._carry(made.pop(name)) for name in self._order if name not in self._scalars_made}

    def make_unseen_inputs(self) -> dict[str, Any]:
        return self.make_inputs({}, next(self._turns))

    def adopt(self, tensors: dict[str, Any]) -> dict[str, Any]:
        if self._attributes:
            self._attributes.restore()
        self._holder.load({self._names[name]: each for name, each in self._weights.items()})
        state = weights.state_of(self._holder.module)
        return tensors | {STATE + name: state[own] for name, own in self._names.items()}

    def prepare(self, tensors: dict[str, Any]) -> Callable[[], Any]:
        values = [(tensors | self._scalars_made)[name] for name in self._order]
        return functools.partial(call_fitting, self._holder.module, values, self._keywords)

    def compute(self, tensors: dict[str, Any], gradients: list[str]) -> Computed:
        computed, later = super().compute(tensors, gradients), [carried.SECOND_CALL] * bool(self._attributes)
        call = functools.partial(self.call, tensors)
        return computed._replace(outputs=carried.add_later_calls(computed.outputs, self._holder.module, call, later))

    def condense(self, outputs: Outputs) -> Outputs:
        return digests.condense(outputs)

    def _construct(self, file: TaskFile) -> None:
        model = task_weights.build(lambda: file.make_model(file.module.Model, call_fitting))
        drawn, replaced = weights.draw_weights(model.module, task_weights.SEED, self.load.dtype)
        self._trained = [STATE + name for name in weights.trained_in(model.module)]
        self._file, self._keywords = file, {}
        paired = task_weights.Pairing(model.module, dict(zip(drawn, drawn)), drawn)
        if inspect.isclass(kind := self._solution):
            paired = task_weights.pair(model, drawn, replaced, kind, lambda: file.make_model(kind, call_fitting))
        elif self._solution and file.is_backward:
            file.module.AutogradFunction.backward_fn = functools.partial(_call_solution, self._solution)
            self._keywords = {"fn": file.module.AutogradFunction.apply}
        elif self._solution:
            self._keywords = {"fn": functools.partial(_call_solution, self._solution)}
        self._names, self.doubt = paired.names, paired.doubt
        state = weights.state_of(paired.module)
        self._weights = {
            name: paired.values[name].to(self._device).reshape([*state[own].shape, *[2] * state[own].is_complex()])
            for name, own in self._names.items()
        }
        self._holder = Holder(paired.module, self.load, self.framework)
        # The solution's runner must come to the same answer, and has no room to call the Model.
        may_carry = file.sets_attributes or carried.Attributes(model.module).tensors
        self._attributes = carried.Attributes(self._holder.module) if may_carry else None

    def _carry(self, tensor: Any) -> Any:
        """Both sides get values that the cell's dtype holds."""
        tensor = tensor.detach().to(self._device)
        for dtype in (self.load.dtype, self.load.carrier) if tensor.is_floating_point() else ():
            tensor = tensor.to(getattr(self._torch, dtype))
        return tensor

    def _name_leaves(self, gradients: list[str], tensors: dict[str, Any]) -> list[str]:
        floats = [name for name in self._order if name in tensors and tensors[name].is_floating_point()]
        return floats + self._trained if gradients == ["*"] else gradients

    def _changed_state(self) -> Outputs:
        """The agent does not know what they held before, so statistics come even if they have not changed."""
        changed, state = dict(self._holder.find_changes()), weights.state_of(self._holder.module)
        names = {name: own for name, own in self._names.items() if STATE + own in changed or "running_" in name}
        return [(STATE + name, state[own].detach().reshape(-1).clone()) for name, own in names.items()]


class InputWatch:
    """A task's inputs are too large to keep a copy of."""

    def __init__(self, tensors: dict[str, Any]) -> None:
        self._tensors, self._before = tensors, {name: _fingerprint(each) for name, each in tensors.items()}

    def find_misdeeds(self) -> Iterator[Misdeed]:
        for name, each in self._tensors.items():
            if not _fingerprint(each).equal(self._before[name]):
                yield Misdeed(kind="changed_input", output=name, detail="the task's Model must do so too")


def _fingerprint(tensor: Any) -> Any:
    return digests.digest(tensor) if digests.is_large(tensor) else tensor.detach().clone()


def _call_solution(function: Callable[..., Any], *values: Any, **named: Any) -> Any:
    return call_fitting(function, values, named)


def _drawing_from(pools: list[Any]) -> Any:
    """Random tensors take their values from the pools in turn, so that what the task makes of them still holds."""
    torch: Any = sys.modules["torch"]
    turns = iter(range(sys.maxsize))

    def intercept(_mode: Any, function: Any, _types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        made = function(*arguments, **(keywords or {}))
        if function in (torch.rand, torch.randn, torch.rand_like, torch.randn_like) and made.numel() > 1:
            pool = pools[next(turns) % len(pools)].to(made.device, made.dtype)
            for chunk in made.detach().as_strided([made.numel()], [1]).split(digests.CHUNK):
                places = torch.randint(len(pool), chunk.shape, dtype=torch.int32, device=made.device)
                torch.index_select(pool, 0, places, out=chunk)
        return made

    return type("Varied", (torch.overrides.TorchFunctionMode,), {"__torch_function__": intercept})()
