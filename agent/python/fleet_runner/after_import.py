"""Lets a library be changed as soon as the user's code imports it, and no sooner."""

from __future__ import annotations

import contextlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from typing import Any, Callable


class _Finder:
    def __init__(self, changes: dict[str, Callable[[Any], None]]) -> None:
        self._changes = changes

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name not in self._changes:
            return None
        change = self._changes.pop(name)  # So that the search below passes this finder by.
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._changes[name] = change
        loader: Any = spec.loader if spec else None
        if hasattr(loader, "path"):  # Then it is this module's own.
            execute = loader.exec_module

            def execute_and_change(module: Any) -> None:
                execute(module)
                _apply(change, module)

            loader.exec_module = execute_and_change
        return spec


def _apply(change: Callable[[Any], None], module: Any) -> None:
    with contextlib.suppress(AttributeError):  # Another version may lack what is changed.
        change(module)


def after_import(changes: dict[str, Callable[[Any], None]]) -> None:
    for name in changes.keys() & sys.modules.keys():
        _apply(changes[name], sys.modules[name])
    finder: Any = _Finder(changes)
    sys.meta_path.insert(0, finder)
