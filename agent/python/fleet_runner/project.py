"""Finds the user's code in the snapshot, and refuses copies from anywhere else."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from .faults import FaultError
from .messages import EntryPoint, Start
from .usage import Usage

HOW_TO_FIX = "add its folder to project.python_path, or set external = true if the installed copy is meant"


class Project:
    def __init__(self, start: Start) -> None:
        self.root = os.path.realpath(start.root)
        self.directory = Path(self.root, start.directory).resolve()
        self._packages: dict[str, str] = start.packages
        self._preloaded = set(sys.modules) - {"torch", "triton", "jax", "tensorflow"}
        os.chdir(self.directory)
        folders = [str((self.directory / folder).resolve()) for folder in start.python_path]
        sys.path[:0] = folders
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*folders, os.environ.get("PYTHONPATH")]))
        self.usage = Usage(self.root)

    def find_file(self, location: str) -> Path:
        path = Path(os.path.normpath(self.directory / location))
        if not path.is_file():
            raise FaultError("code", f"cannot be found: there is no file {location}")
        return path

    def import_file(self, path: Path) -> ModuleType:
        self.usage.add_root(str(path))
        return import_path(path)

    def load(self, entry: EntryPoint, op: str, external: bool) -> Callable[..., Any]:
        location, function = entry["location"], entry["function"]
        if entry["kind"] == "file":
            module = import_path(self.find_file(location))
        else:
            module, function = _import_module(location, function)
        self.usage.add_root(getattr(module, "__file__", None), (function or op).partition(".")[0])
        if not external:
            self._refuse_outside(module)
            self.refuse_installed_copies()
        try:
            found = functools.reduce(getattr, (function or op).split("."), module)
        except AttributeError:
            raise FaultError("code", f"cannot be found: {location} has no '{function or op}'") from None
        if not callable(found):
            raise FaultError("code", f"cannot be called: '{function or op}' is {type(found).__name__}")
        return found

    def refuse_installed_copies(self) -> None:
        """An installed copy of one of the snapshot's packages would hide the change under test."""
        for name, folder in self._packages.items():
            module = sys.modules.get(name)
            if module is None or name in self._preloaded or name in getattr(sys, "stdlib_module_names", ()):
                continue
            if not self._holds(module):
                where = _origin(module)
                message = f"'{name}' was imported from {where}, not from the snapshot's {folder}; {HOW_TO_FIX}"
                raise FaultError("outside_snapshot", message)

    def own_modules(self) -> list[ModuleType]:
        added = [module for name, module in sys.modules.copy().items() if name not in self._preloaded]
        return [module for module in added if type(module) is ModuleType and self._holds(module)]

    def _refuse_outside(self, module: ModuleType) -> None:
        if not self._holds(module):
            message = f"'{module.__name__}' was imported from {_origin(module)}, outside the snapshot; {HOW_TO_FIX}"
            raise FaultError("outside_snapshot", message)

    def _holds(self, module: ModuleType) -> bool:
        return _is_under(_origin(module), self.root)


@functools.cache
def _is_under(path: str, root: str) -> bool:
    return os.path.isabs(path) and Path(path).resolve().is_relative_to(root)


def _origin(module: ModuleType) -> str:
    return str(getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), "the interpreter"))


def _import_module(location: str, function: str) -> tuple[ModuleType, str]:
    """As in gpuemu, the last part of a name without a colon may be the function."""
    try:
        return importlib.import_module(location), function
    except ModuleNotFoundError as error:
        parent, _, last = location.rpartition(".")
        if error.name == location and parent and not function:
            return importlib.import_module(parent), last
        raise


@functools.cache
def import_path(path: Path) -> ModuleType:
    """Imports it as Python would, so that its neighbours and its package's relative imports work."""
    base = path.parent
    while (base / "__init__.py").is_file() and base.name.isidentifier():
        base = base.parent
    parts = path.relative_to(base).with_suffix("").parts
    name = ".".join(parts).removesuffix(".__init__")
    if str(base) not in sys.path:
        sys.path.insert(0, str(base))
    if base != path.parent:
        sys.path.append(str(path.parent))
    if _leads_to(parts[0], base):
        return importlib.import_module(name)

    # Its name is taken, or is not one that an import statement could spell.
    spec = importlib.util.spec_from_file_location(f"_fleet_{len(sys.modules)}_{path.stem}".replace(".", "_"), path)
    if spec is None or spec.loader is None:
        raise FaultError("code", f"cannot be imported from {path.name}")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _leads_to(name: str, folder: Path) -> bool:
    spec = importlib.util.find_spec(name) if name.isidentifier() and name != "__main__" else None
    return spec is not None and spec.origin in (str(folder / f"{name}.py"), str(folder / name / "__init__.py"))
