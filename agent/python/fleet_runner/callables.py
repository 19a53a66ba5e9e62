"""Calls the user's functions, and takes apart what they return."""

from __future__ import annotations

import inspect
import json
import numbers
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from .faults import FaultError
from .messages import MakeInputs, Scalar


def is_builtin(function: Callable[..., Any]) -> bool:
    return inspect.isbuiltin(function) or isinstance(function, np.ufunc)


def bind(function: Callable[..., Any], tensors: dict[str, Any], scalars: dict[str, Any]) -> Callable[[], Any]:
    """Arguments go by name. Tensors go by position, as declared, if there is one or the function is a builtin."""
    if (len(tensors) == 1 or is_builtin(function)) and not _accepts(function, {**tensors, **scalars}):
        return lambda: function(*tensors.values(), **scalars)
    return lambda: function(**tensors, **scalars)


def without_unwanted(function: Callable[..., Any], scalars: dict[str, Any], options: list[str]) -> dict[str, Any]:
    """Leaves out the options for which a function has no parameter, as a reference has none for a tile's size."""
    if not options or is_builtin(function):
        return {name: value for name, value in scalars.items() if name not in options}
    parameters = inspect.signature(function).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return {name: value for name, value in scalars.items() if name not in options or name in parameters or takes_any}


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


def call_make_inputs(
    function: Callable[..., Any], request: MakeInputs, arguments: dict[str, Any]
) -> tuple[dict[str, Any], list[Scalar]]:
    """Passes what the function asks for by name. Returns the tensors that it made, and the scalars."""
    offered = {
        "rng": np.random.default_rng(request.seed),
        "seed": request.seed,
        "dtype": request.dtype,
        "dims": request.dims,
        "inputs": arguments,
        **request.dims,
        **arguments,
    }
    parameters = inspect.signature(function).parameters.values()
    for each in parameters:
        is_required = each.default is each.empty and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
        if is_required and each.name not in offered:
            raise FaultError("code", f"asks for '{each.name}', but can have only {', '.join(offered)}")
    if not any(each.kind is each.VAR_KEYWORD for each in parameters):
        offered = {each.name: offered[each.name] for each in parameters if each.name in offered}

    made = function(**offered)
    if not isinstance(made, Mapping):
        raise FaultError("code", f"must return a dict of inputs by name, not {type(made).__name__}")
    scalars = {name: value for name, value in made.items() if value is None or isinstance(value, (int, float, str))}
    tensors = {name: value for name, value in made.items() if name not in scalars}
    return tensors, [
        {"name": name, "literal": json.dumps(value), "is_option": False} for name, value in scalars.items()
    ]


def _accepts(function: Callable[..., Any], arguments: dict[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(**arguments)
    except (TypeError, ValueError):
        return False
    return True


def _is_list_of_numbers(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(x, numbers.Number) or _is_list_of_numbers(x) for x in value)
