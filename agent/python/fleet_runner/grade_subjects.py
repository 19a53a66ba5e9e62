"""Has the watch see a function that the user has named, under whatever name the tests hold it."""

from __future__ import annotations

import gc
import importlib
import inspect
import os
import sys
import types
from typing import Any

from .grade_hooks import Hooks, watched
from .grade_sources import Sources
from .grade_watch import Kernel, Watch


class UnknownSubjectError(Exception):
    pass


def watch_subject(subject: str, watch: Watch, hooks: Hooks, sources: Sources) -> Kernel:
    """Call it once the tests are collected, when their modules can be imported."""
    owner, name, target = _look_up(subject, sources)
    is_triton = any(kind.__name__ == "KernelInterface" for kind in type(target).__mro__)
    while is_triton and hasattr(target, "fn"):
        target = target.fn
    target = getattr(target, "__func__", target)
    code = getattr(inspect.unwrap(target), "__code__", None)
    kernel = Kernel(subject, sources.resolve(code.co_filename) if code else "")
    if is_triton:
        hooks.named[inspect.unwrap(target)] = kernel
    elif isinstance(target, types.FunctionType):
        _divert(target, watch, kernel)
    else:
        _replace_references(owner, name, target, _Callable(target, watched(watch, kernel, target, takes_numbers=True)))
    return kernel


def _look_up(subject: str, sources: Sources) -> tuple[Any, str, Any]:
    place, _, path = subject.partition(":")
    try:
        owner = target = _import(place, sources)
        for name in path.split("."):
            owner, target = target, getattr(target, name)
    except Exception as error:
        raise UnknownSubjectError(f"the subject {subject} was not found: {type(error).__name__}: {error}") from error
    if inspect.isclass(target) or not callable(target):
        raise UnknownSubjectError(f"the subject {subject} is no function; of a class, name a method")
    return owner, name, target


def _import(place: str, sources: Sources) -> Any:
    if not place.endswith(".py"):
        return importlib.import_module(place)
    for module in list(sys.modules.values()):
        file = inspect.getattr_static(module, "__file__", None)
        if isinstance(file, str) and os.path.realpath(file) == sources.resolve(place):
            return module
    return importlib.import_module(os.path.normpath(place)[: -len(".py")].replace(os.sep, "."))


def _divert(function: types.FunctionType, watch: Watch, kernel: Kernel) -> None:
    """The function stays the same object and gets other code, so aliases, partials and parameters all follow."""
    code = function.__code__
    original = types.FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)
    original.__kwdefaults__ = function.__kwdefaults__
    vars(function).setdefault("__signature__", inspect.signature(function))
    # Code can only be replaced by code with as many free variables.
    free = "".join(f"free{number}, " for number in range(len(code.co_freevars)))
    source = f"lambda {free}: lambda *arguments, **keywords: [{free}'launch'.__call__][-1](*arguments, **keywords)"
    stub = eval(source)(*code.co_freevars).__code__
    launch = watched(watch, kernel, original, takes_numbers=True)
    function.__code__ = stub.replace(co_consts=tuple(launch if each == "launch" else each for each in stub.co_consts))


class _Callable:
    """Stands for a callable object, such as a ufunc, and keeps its attributes."""

    def __init__(self, target: Any, launch: Any) -> None:
        self._parts = target, launch

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._parts[1](*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._parts[0], name)


def _replace_references(owner: Any, name: str, target: Any, stand_in: _Callable) -> None:
    own = vars(stand_in._parts[1])
    for holder in gc.get_referrers(target):
        if isinstance(holder, dict) and holder is not own:
            holder.update({key: stand_in for key, value in holder.items() if value is target})
    if inspect.ismodule(owner):
        setattr(owner, name, stand_in)
