"""A class in place of a function. It is constructed for each case, and a PyTorch module is given the case's weights."""

from __future__ import annotations

import contextlib
import functools
import inspect
import json
import sys
from collections.abc import Callable
from typing import Any

from . import callables, carried, weights
from .faults import mistake_in
from .frameworks import Numpy, PyTorch
from .gradients import Computed, Outputs
from .messages import STATE, Arguments, Load
from .subjects import Subject


def is_module_class(code: Any) -> bool:
    torch: Any = sys.modules.get("torch")
    return bool(torch and inspect.isclass(code) and issubclass(code, torch.nn.Module))


class Instance(Subject):
    """Of any class whose objects can be called."""

    def __init__(self, code: Callable[..., Any], load: Load, framework: Numpy) -> None:
        super().__init__(code, load, framework)
        self.kind = code
        self._case: str | None = None

    def begin(self, given: Arguments, drops_options: bool = False) -> None:
        # It may keep what it has worked out from its weights, so no other case can have it.
        if (case := json.dumps([given["seed"], given["init"], given["dims"]])) != self._case:
            self._case = None
            init = callables.scalars_of(given["init"])
            wanted = init if self.load.is_op else callables.without_unwanted(self.kind, init, list(init))
            self.code = self._construct(lambda: callables.call_fitting(self.kind, (), wanted), given["seed"])
            self._case = case
        super().begin(given, drops_options)

    def _construct(self, make: Callable[[], Any], _seed: int) -> Any:
        return make()


class Module(Instance):
    def __init__(self, code: Callable[..., Any], load: Load, framework: Numpy) -> None:
        if not isinstance(framework, PyTorch):
            raise mistake_in(code, 'it is a PyTorch module, so give the op frameworks = ["pytorch"]')
        super().__init__(code, load, framework)
        self._holder: Holder
        self._attributes: carried.Attributes
        self._carries = False
        self._drawn: dict[str, Any] = {}

    def draw_weights(self, given: Arguments, inputs: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """By their names among the inputs, and the names of those that have gradients.

        An empty one, named after a later call, tells both sides to make that call.
        """
        self.begin(given)
        trained = [STATE + name for name in self._holder.trained]
        drawn = {STATE + name: each for name, each in self._drawn.items()}
        marks = {name: sys.modules["torch"].zeros(0, dtype=int) for name in self._find_later_calls(drawn | inputs)}
        return drawn | marks, trained

    def _find_later_calls(self, tensors: dict[str, Any]) -> list[str]:
        def begin() -> Callable[[], Any]:
            self._attributes.restore()
            return functools.partial(self.call, self.adopt(dict(carried.copy_of(tensors.items()))))

        found = []
        # The case's own call tells of whatever goes wrong here.
        with weights.seeded(0, self.framework.on_gpu), contextlib.suppress(Exception):
            for name in carried.find_telling_calls(self._holder.module, begin):
                found.append(name)  # The next may raise.
        self._attributes.restore()
        return found

    def compute(self, tensors: dict[str, Any], gradients: list[str]) -> Computed:
        computed, later = super().compute(tensors, gradients), [name for name in carried.LATER_CALLS if name in tensors]
        call = functools.partial(self.call, tensors)
        return computed._replace(outputs=carried.add_later_calls(computed.outputs, self._holder.module, call, later))

    def is_weight(self, name: str) -> bool:
        return name.startswith(STATE) or name in self._holder.names

    def adopt(self, tensors: dict[str, Any]) -> dict[str, Any]:
        # Zeros show no state, but may follow a case that left some. Other modules keep theirs: a stale cache must show.
        self._carries = self._carries or any(name in tensors for name in carried.LATER_CALLS)
        if self._carries:
            self._attributes.restore()
        given = [name for name in tensors if self.is_weight(name) and name not in carried.LATER_CALLS]
        names = {name: name.removeprefix(STATE) for name in given}
        lacking, unused = self._holder.load({own: tensors[name] for name, own in names.items()})
        unused = [name for name in unused if STATE + name in self._trained or "running_" in name]
        if unused:
            spare = f"; its own are {', '.join(lacking)}" if lacking else ""
            raise mistake_in(self.kind, f"{missing_weights(self.kind, unused)}{spare}. {HOW_TO_RENAME}")
        if lacking:
            fix = "Give the reference the same, or declare inputs of those names"
            raise mistake_in(
                self.kind, f"{self.kind.__name__} has weights that the reference lacks: {_some(lacking)}. {fix}"
            )
        state = weights.state_of(self._holder.module)
        return tensors | {name: state[own] for name, own in names.items() if own in state}

    def _construct(self, make: Callable[[], Any], seed: int) -> Any:
        # With the reference's seed, a module that ignored the weights that it is given would seem right.
        module = weights.construct(make, seed + 7 * self.load.is_op)
        self._drawn = weights.draw_weights(module, seed, self.load.dtype)[0] if self.framework.is_reference else {}
        self._holder = Holder(module, self.load, self.framework)
        self._attributes = carried.Attributes(self._holder.module)
        return self._holder.module

    def _arguments_in(self, tensors: dict[str, Any]) -> dict[str, Any]:
        return super()._arguments_in({name: each for name, each in tensors.items() if not self.is_weight(name)})

    def _name_leaves(self, gradients: list[str], tensors: dict[str, Any]) -> list[str]:
        names = super()._name_leaves(gradients, tensors)
        if fused := [name for name in names if name.startswith(STATE) and name[len(STATE) :] not in self._holder.names]:
            fix = 'list the gradients that both sides have, as in gradients = ["x"]'
            raise mistake_in(self.kind, f"{self.kind.__name__} keeps no {_some(fused)} to have a gradient; {fix}")
        return names

    def _changed_state(self) -> Outputs:
        return self._holder.find_changes()


HOW_TO_RENAME = "Both sides get their weights by name, so rename it, or map the names in a load_state_dict hook"


class Holder:
    """Keeps a module on its device and in its dtype, and knows what its calls change."""

    def __init__(self, module: Any, load: Load, framework: Numpy) -> None:
        assert isinstance(framework, PyTorch)
        self._torch: Any = sys.modules["torch"]
        self.trained, self.names = weights.trained_in(module), set(weights.state_of(module))
        self.module = module.to(framework.device).train(load.training)
        # Unlike module.to(), this spares float8, complex numbers and short tables.
        for name, each in [*module.named_parameters(), *module.named_buffers()]:
            each.data = each.data.to(weights.dtype_for(name, each, load.carrier))
        for part in module.modules():
            if isinstance(part, self._torch.nn.RNNBase):
                part.flatten_parameters()
        self._unloaded = {name: each.detach().clone() for name, each in module.named_buffers()}
        self._before: dict[str, Any] = {}
        self._loaded: set[str] | None = None
        self._left_over: tuple[list[str], list[str]] = [], []

    def load(self, state: dict[str, Any]) -> tuple[list[str], list[str]]:
        """Undoes earlier calls too. Returns the parameters that got nothing, and the names that it has no use for."""
        for name, each in self.module.named_buffers():
            first = self._unloaded.get(name)
            if first is not None and (each.grad_fn or (name not in state and not _are_equal(each, first))):
                owner, _, own = name.rpartition(".")
                setattr(self.module.get_submodule(owner), own, first.clone())
        for each in self.module.parameters():
            each.requires_grad_(False)
        own_state = weights.state_of(self.module)
        state = {name: _as_complex_if(own_state.get(name), each) for name, each in state.items()}
        # Loading the same again would make a module that keeps packed weights pack them for every timed call.
        is_loaded = state.keys() == self._loaded and not any(map(_has_own_loading, self.module.modules()))
        if is_loaded and all(_are_same(own_state.get(name), each) for name, each in state.items()):
            self._before = self._unloaded | state
            return self._left_over
        try:
            lacking, unused = self.module.load_state_dict(dict(state), strict=False)
        except RuntimeError as error:
            if not (cause := next((line for line in str(error).splitlines() if "size mismatch" in line), "")):
                raise
            advice = "Give it the reference's shape, or convert it in a load_state_dict hook"
            raise mistake_in(type(self.module), f"{cause.strip()} {advice}") from None
        self._before = self._unloaded | {name: each for name, each in state.items() if name in own_state}
        self._loaded = set(state)
        self._left_over = (
            [each for each in lacking if isinstance(own_state.get(each), self._torch.nn.Parameter)],
            unused,
        )
        return self._left_over

    def find_changes(self) -> Outputs:
        state = weights.state_of(self.module)
        changed = [
            name for name, each in state.items() if name in self._before and not _are_equal(each, self._before[name])
        ]
        return [(STATE + name, state[name].detach().clone()) for name in changed]


def _as_complex_if(own: Any, given: Any) -> Any:
    """Complex numbers travel as pairs."""
    is_pairs = own is not None and own.is_complex() and not given.is_complex()
    return sys.modules["torch"].complex(given[..., 0], given[..., 1]) if is_pairs else given


def _are_equal(own: Any, other: Any) -> bool:
    one, other = own.detach(), other.detach().to(own.dtype)
    if one.element_size() == 1:
        one, other = one.float(), other.float()
    return bool(one.shape == other.shape and one.equal(other))


def _has_own_loading(part: Any) -> bool:
    methods = type(part).load_state_dict, type(part)._load_from_state_dict
    hooks = part._load_state_dict_pre_hooks or getattr(part, "_load_state_dict_post_hooks", None)
    return bool(hooks) or not all(each.__module__.startswith("torch.") for each in methods)


def _are_same(own: Any, other: Any) -> bool:
    return own is not None and own.device == other.device and _are_equal(own, other)


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def missing_weights(kind: Any, names: list[str]) -> str:
    return f"{kind.__name__} lacks the reference's {'weight' if len(names) == 1 else 'weights'} {_some(names)}"
