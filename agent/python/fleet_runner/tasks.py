"""A task's Model, or a solution to it. Each runner makes the inputs itself, on its device, from the case's seed."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any

from . import digests, weights
from .callables import call_fitting
from .faults import mistake_in
from .frameworks import Numpy, PyTorch
from .gradients import Outputs
from .messages import STATE, Arguments, Load, Misdeed
from .modules import Holder, missing_weights
from .project import Project
from .subjects import Subject
from .task_files import TaskFile, load_solution

# A solution may count on drawing the Model's weights itself, so both are constructed with this.
WEIGHTS_SEED = 42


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
            self._solution = load_solution(project.find_file(load.entry["location"]), self._file, project.import_file)
        super().__init__(self._solution or self._file.module.Model, load, framework)
        self._dims: dict[str, int] | None = None
        self._given: Arguments
        self._holder: Holder
        self._native: Task | None = None
        self._weights: dict[str, Any] = {}
        # By the Model's name for a weight, the solution's.
        self._names: dict[str, str] = {}
        self._keywords: dict[str, Any] = {}
        self._scalars_made: dict[str, Any] = {}
        self._order: list[str] = []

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

    def make_inputs(self, tensors: dict[str, Any], are_decoys: bool = False) -> dict[str, Any]:
        torch = self._torch
        on_device = torch.device(self._device) if self.framework.on_gpu else contextlib.nullcontext()
        varied = _drawing_from(list(tensors.values())) if self._given["is_varied"] else contextlib.nullcontext()
        with weights.seeded(self._given["seed"] + are_decoys, self.framework.on_gpu), on_device, varied:
            made = self._file.get_inputs()
        self._order = list(made)
        self._scalars_made = {name: each for name, each in made.items() if not torch.is_tensor(each)}
        return {name: self._carry(made.pop(name)) for name in self._order if name not in self._scalars_made}

    def adopt(self, tensors: dict[str, Any]) -> dict[str, Any]:
        self._holder.load({self._names[name]: each for name, each in self._weights.items()})
        state = weights.state_of(self._holder.module)
        return tensors | {STATE + name: state[own] for name, own in self._names.items()}

    def prepare(self, tensors: dict[str, Any]) -> Callable[[], Any]:
        values = [(tensors | self._scalars_made)[name] for name in self._order]
        return functools.partial(call_fitting, self._holder.module, values, self._keywords)

    def condense(self, outputs: Outputs) -> Outputs:
        return digests.condense(outputs)

    def _construct(self, file: TaskFile) -> None:
        def construct(kind: Any) -> Any:
            return weights.construct(lambda: file.make_model(kind, call_fitting), WEIGHTS_SEED)

        self._file, model = file, construct(file.module.Model)
        drawn = weights.draw_weights(model, WEIGHTS_SEED)
        self._trained = [STATE + name for name in weights.trained_in(model)]
        self._names, self._keywords = dict(zip(drawn, drawn)), {}
        if inspect.isclass(self._solution):
            original, model = model, construct(self._solution)
            self._names = _pair_weights(original, drawn, model)
        elif self._solution and file.is_backward:
            file.module.AutogradFunction.backward_fn = functools.partial(_call_solution, self._solution)
            self._keywords = {"fn": file.module.AutogradFunction.apply}
        elif self._solution:
            self._keywords = {"fn": functools.partial(_call_solution, self._solution)}
        shapes = {name: each.shape for name, each in weights.state_of(model).items()}
        self._weights = {
            name: self._carry(drawn[name]).reshape(shapes[own]).clone() for name, own in self._names.items()
        }
        self._holder = Holder(model, self.load, self.framework)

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


def _pair_weights(model: Any, drawn: dict[str, Any], solution: Any) -> dict[str, str]:
    """By name, or else by what the constructors made of one seed, or else by shape and order."""
    initial, own = weights.state_of(model), weights.state_of(solution)
    names = {name: name for name, each in initial.items() if name in own and own[name].shape == each.shape}
    held = [each for part in solution.modules() for each in vars(part).values() if sys.modules["torch"].is_tensor(each)]
    missing = []
    for name, tensor in initial.items():
        if name in names:
            continue
        spare = [other for other in own if other not in names.values() and (other == name or other not in initial)]
        equal = [other for other in spare if _flat(own[other]).equal(_flat(tensor))]
        is_rearranged = drawn[name] is tensor and any(_has_values_of(each, tensor) for each in [*own.values(), *held])
        if twins := equal or [other for other in spare if own[other].shape == tensor.shape and not is_rearranged]:
            names[name] = twins[0]
        elif not is_rearranged and (tensor.requires_grad or "running_" in name):
            missing.append(name)
    if missing:
        raise mistake_in(type(solution), f"{missing_weights(type(solution), missing)}. Give it each under that name")
    return names


def _flat(tensor: Any) -> Any:
    return tensor.detach().cpu().double().reshape(-1)


def _has_values_of(one: Any, other: Any) -> bool:
    return bool(one.numel() == other.numel() and _flat(one).sort().values.allclose(_flat(other).sort().values, 1e-2))
