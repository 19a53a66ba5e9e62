"""Gives a task's solution the Model's weights, though it may name, lay out and combine them its own way."""

from __future__ import annotations

import contextlib
import difflib
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from . import weights
from .faults import mistake_in
from .frameworks import real_valued
from .modules import missing_weights
from .torch_steps import make_mode, tensors_in

# A solution may count on drawing the Model's weights itself, so both are constructed with this.
SEED = 42


class Built(NamedTuple):
    module: Any
    # The size and the first values of each random tensor that its constructor drew.
    draws: list[tuple[int, list[float]]]


class Pairing(NamedTuple):
    module: Any
    # By the Model's name for a weight, the solution's.
    names: dict[str, str]
    # By the Model's name, what a call starts from.
    values: dict[str, Any]
    # Why a wrong result may not be the solution's fault.
    doubt: str = ""


def build(make: Callable[[], Any]) -> Built:
    draws: list[tuple[int, list[float]]] = []

    def record(_mode: Any, operator: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
        result = operator(*arguments, **keywords)
        if any(tag.name == "nondeterministic_seeded" for tag in operator.tags):
            draws.extend((each.numel(), each.reshape(-1)[:4].tolist()) for each in tensors_in(result))
        return result

    with make_mode(record):
        return Built(weights.construct(make, SEED), draws)


def pair(model: Built, drawn: dict[str, Any], replaced: set[str], kind: Any, make: Callable[[], Any]) -> Pairing:
    """`drawn` has the Model's weights, and `replaced` names those that its constructor had left trivial."""
    with _giving({name: drawn[name] for name in replaced}, kind):
        solution = build(make)
    initial, own = weights.state_of(model.module), weights.state_of(solution.module)
    names = {name: name for name, each in initial.items() if name in own and own[name].shape == each.shape}
    # What it has made of the same draws stands, such as a weight with a factor folded in.
    derived = [name for name in names if solution.draws == model.draws and _is_derived(own[name], initial[name])]
    values = drawn | {name: own[name].detach().to(drawn[name].dtype, copy=True) for name in derived}
    doubt = ""
    if changed := [name for name in derived if name in replaced and not _flat(values[name]).equal(_flat(drawn[name]))]:
        doubt = f"its constructor changes {changed[0]}, which was given random values. Change a copy instead"
    if guessed := _pair_renamed(initial, replaced, solution.module, names):
        pairs = ", ".join(f"{names[name]} for {name}" for name in guessed[:5])
        doubt = f"its weights could only be paired by their shapes ({pairs}). Give them the Model's names and layouts"
    return Pairing(solution.module, names, values, doubt)


def _is_derived(own: Any, initial: Any) -> bool:
    is_plain = own.is_floating_point() and own.element_size() > 1 and not weights.is_constant(own)
    return is_plain and not own.detach().cpu().equal(initial.detach().to("cpu", own.dtype))


@contextlib.contextmanager
def _giving(values: dict[str, Any], kind: Any) -> Iterator[None]:
    """As soon as a weight has its name, so that the rest of the constructor can work with it."""
    torch: Any = sys.modules["torch"]
    assign = torch.nn.Module.__setattr__

    def give(owner: Any, name: str, part: Any) -> None:
        assign(owner, name, part)
        is_module = isinstance(part, torch.nn.Module)
        held = {f"{name}.{key}": each for key, each in weights.state_of(part).items()} if is_module else {name: part}
        for key, each in held.items() if isinstance(owner, kind) else ():
            if key in values and isinstance(each, torch.Tensor) and each.shape == values[key].shape:
                each.detach().copy_(values[key])

    torch.nn.Module.__setattr__ = give
    try:
        yield
    finally:
        torch.nn.Module.__setattr__ = assign


def _pair_renamed(initial: dict[str, Any], replaced: set[str], solution: Any, names: dict[str, str]) -> list[str]:
    """Adds to `names`: by what the constructors made of one seed, or else by shape. Returns those that are guesses."""
    own = weights.state_of(solution)
    held = [*own.values(), *(each for part in solution.modules() for each in tensors_in(list(vars(part).values())))]
    spare = [
        name for name in own if name not in names and (name not in initial or initial[name].shape != own[name].shape)
    ]
    guessed, missing = [], []
    for by_values in (True, False):
        for name, tensor in [each for each in initial.items() if each[0] not in names]:
            if by_values:
                twins = [other for other in spare if _flat(own[other]).equal(_flat(tensor))]
            elif name not in replaced and any(_has_values_of(each, tensor) for each in held):
                continue  # It has laid the same values out its own way.
            else:
                twins = [other for other in spare if own[other].shape == tensor.shape]
            twins = [other for other in twins if own[other].requires_grad == tensor.requires_grad] or twins
            if twins:
                names[name] = max(twins, key=functools.partial(_likeness, name))
                spare.remove(names[name])
                guessed += [name] * (not by_values or (len(twins) > 1 and name in replaced))
            elif not by_values and (tensor.requires_grad or "running_" in name):
                missing.append(name)
    if missing:
        raise mistake_in(type(solution), f"{missing_weights(type(solution), missing)}. Give it each under that name")
    return guessed


def _likeness(name: str, other: str) -> float:
    """Among names that are not much alike, the first wins."""
    likeness = difflib.SequenceMatcher(None, name.replace(".", "_"), other.replace(".", "_")).ratio()
    return likeness if likeness > 0.5 else 0


def _flat(tensor: Any) -> Any:
    return real_valued(tensor).cpu().double().reshape(-1)


def _has_values_of(one: Any, other: Any) -> bool:
    return bool(one.numel() == other.numel() and _flat(one).sort().values.allclose(_flat(other).sort().values, 1e-2))
