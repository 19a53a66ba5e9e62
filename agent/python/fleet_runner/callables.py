"""Calls the user's functions, and takes apart what they return."""

from __future__ import annotations

import functools
import inspect
import json
import numbers
import sys
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .faults import FaultError, mistake_in
from .messages import Arguments, Scalar

# A dict whose keys are larger numbers is not taken for a tuple.
MOST_PLACES = 1000


def is_builtin(function: Callable[..., Any]) -> bool:
    return inspect.isbuiltin(function) or isinstance(function, np.ufunc)


def _signature_of(function: Callable[..., Any]) -> inspect.Signature | None:
    """None if it does not say. For an object written in C, Python 3.13 makes up one that takes anything."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return None
    is_in_c = inspect.ismethoddescriptor(type(function).__call__) and not (
        hasattr(function, "__code__") or inspect.isclass(function)
    )
    return None if is_in_c and str(signature) == "(*args, **kwargs)" else signature


def parameters_of(function: Callable[..., Any]) -> Container[str]:
    """The names that it takes. Those of a builtin are not known."""
    if is_builtin(function) or (signature := _signature_of(function)) is None:
        return ()
    parameters = signature.parameters
    if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return _AnyName()
    return parameters


class _AnyName:
    def __contains__(self, _name: object) -> bool:
        return True


def bind(function: Callable[..., Any], tensors: dict[str, Any], scalars: dict[str, Any]) -> Callable[[], Any]:
    """Arguments go by name. Tensors go by position, as declared, if there is one or the function is a builtin."""
    if (len(tensors) == 1 or is_builtin(function)) and find_misfit(function, (), {**tensors, **scalars}) != "":
        return functools.partial(call_fitting, function, tuple(tensors.values()), scalars, list(tensors))
    return functools.partial(call_fitting, function, (), {**tensors, **scalars})


def call_fitting(
    function: Callable[..., Any], values: Sequence[Any], named: dict[str, Any], names: Sequence[str] = ()
) -> Any:
    """Tells a wrong signature from a TypeError within. `names` are those of the `values`."""
    try:
        return function(*values, **named)
    except TypeError:
        if not (misfit := find_misfit(function, values, named)):
            raise
    source = source_of(function)
    title = f"{getattr(source, '__qualname__', 'it')}({', '.join(inspect.signature(source).parameters)})"
    given = ", ".join([*(names or [f"{len(values)} by position"] * bool(values)), *named]) or "nothing"
    key = "init" if inspect.isclass(function) else "inputs"
    fix = f"make its parameters and the op's '{key}' agree" if names or not values else "give it the task's parameters"
    raise mistake_in(source, f"{title} cannot be called with {given}: {misfit}; {fix}")


def find_misfit(function: Callable[..., Any], values: Sequence[Any], named: dict[str, Any]) -> str | None:
    """Why it cannot take these arguments. Empty if it can, and None if it does not say."""
    if (signature := _signature_of(source_of(function))) is None:
        return None
    try:
        signature.bind(*values, **named)
    except TypeError as error:
        return str(error)
    return ""


def source_of(function: Callable[..., Any]) -> Callable[..., Any]:
    """A module's own signature takes anything."""
    torch: Any = sys.modules.get("torch")
    return function.forward if torch and isinstance(function, torch.nn.Module) else function


def without_unwanted(function: Callable[..., Any], scalars: dict[str, Any], options: list[str]) -> dict[str, Any]:
    """Leaves out the options for which a function has no parameter, as a reference has none for a tile's size."""
    parameters = parameters_of(source_of(function)) if options else ()
    return {name: value for name, value in scalars.items() if name not in options or name in parameters}


def scalars_of(scalars: list[Scalar]) -> dict[str, Any]:
    return {scalar["name"]: json.loads(scalar["literal"]) for scalar in scalars}


def flatten(result: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """A dict's outputs are named by its keys, and a tuple's by their positions."""
    if isinstance(result, Mapping):
        parts = list(result.items())
    elif isinstance(result, (tuple, list)) and not _is_list_of_numbers(result):
        parts = list(enumerate(result))
    else:
        yield name or "output", result
        return
    for key, value in parts:
        if value is not None:
            yield from flatten(value, f"{name}.{key}" if name else str(key))


def nest(outputs: dict[str, Any]) -> Any:
    """What `flatten` was given, as far as the names tell."""
    if list(outputs) == ["output"]:
        return outputs["output"]
    parts: dict[str, dict[str, Any]] = {}
    for name, value in outputs.items():
        key, _, rest = name.partition(".")
        parts.setdefault(key, {})[rest or "output"] = value
    if not all(key.isdecimal() and int(key) < MOST_PLACES for key in parts):
        return {key: nest(part) for key, part in parts.items()}
    places = map(str, range(max(map(int, parts), default=-1) + 1))
    return tuple(nest(parts[place]) if place in parts else None for place in places)


def choose_by_name(function: Callable[..., Any], role: str, offered: dict[str, Any]) -> dict[str, Any]:
    """Of what is offered, that which the function has parameters for."""
    for each in inspect.signature(function).parameters.values():
        is_required = each.default is each.empty and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
        if is_required and each.name not in offered:
            raise mistake_in(function, f"{role} asks for '{each.name}', but can have only {', '.join(offered)}")
    parameters = parameters_of(function)
    return {name: value for name, value in offered.items() if name in parameters}


def call_make_inputs(
    function: Callable[..., Any], given: Arguments, dtype: str, arguments: dict[str, Any]
) -> tuple[dict[str, Any], list[Scalar]]:
    """Passes what the function asks for by name. Returns the tensors that it made, and the scalars."""
    offered = {
        "rng": np.random.default_rng(given["seed"]),
        "seed": given["seed"],
        "dtype": dtype,
        "dims": given["dims"],
        "inputs": arguments,
        **given["dims"],
        **arguments,
    }
    made = function(**choose_by_name(function, "make_inputs", offered))
    if not isinstance(made, Mapping):
        raise FaultError("code", f"must return a dict of inputs by name, not {type(made).__name__}")
    scalars = {name: value for name, value in made.items() if value is None or isinstance(value, (int, float, str))}
    tensors = {name: value for name, value in made.items() if name not in scalars}
    return tensors, [
        {"name": name, "literal": json.dumps(value), "is_option": False} for name, value in scalars.items()
    ]


def _is_list_of_numbers(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(x, numbers.Number) or _is_list_of_numbers(x) for x in value)
