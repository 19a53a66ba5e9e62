"""Reads a task of KernelBench or robust-kbench, and a solution to it."""

from __future__ import annotations

import ast
import functools
import hashlib
import importlib
import inspect
import itertools
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from . import weights
from .faults import FaultError

# The dim that picks one of a robust-kbench task's configurations.
SETTING = "setting"


class TaskFile:
    """Under one case's dims, which take the place of its constants."""

    def __init__(self, path: Path, dims: dict[str, int]) -> None:
        self.is_backward = path.name == "func_backward.py"
        settings = read_settings(path)
        constants = {name: value for name, value in dims.items() if not (settings and name == SETTING)}
        if dims.get(SETTING, 0) >= max(len(settings), 1):
            raise _mistake(path, f"has {len(settings)} settings, so '{SETTING}' cannot be {dims[SETTING]}")
        self._init, self._inputs = settings[dims.get(SETTING, 0)] if settings else ({}, {})
        for keywords in (self._init, self._inputs):
            keywords.update({name: value for name, value in constants.items() if name in keywords})
        self.module = _execute(path, constants, {*self._init, *self._inputs})
        self.sets_attributes = _sets_attributes(ast.parse(path.read_bytes()))
        for name in ("Model", "get_inputs"):
            if not hasattr(self.module, name):
                raise _mistake(path, f"is no task: it must define '{name}'")

    def make_model(self, kind: Any, call: Callable[..., Any]) -> Any:
        arguments = self.module.get_init_inputs() if hasattr(self.module, "get_init_inputs") else []
        return call(kind, arguments, self._init)

    def get_inputs(self) -> dict[str, Any]:
        """By the names of the Model's parameters."""
        values = list(self.module.get_inputs(**self._inputs))
        names = list(inspect.signature(self.module.Model.forward).parameters)[1:]
        return dict(zip(names + [f"input{place}" for place in range(len(names), len(values))], values))

    def takes_function(self) -> bool:
        return "fn" in inspect.signature(self.module.Model.forward).parameters


def read_settings(path: Path) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """The arguments of a robust-kbench task's Model and get_inputs: its single setting first, then all others."""
    file = path.with_name(path.name.replace("func_", "config_")).with_suffix(".json")
    if not path.name.startswith("func_") or not file.is_file():
        return []
    config = json.loads(file.read_bytes())
    groups = [
        [config.get(f"{group}_{part}_configs", []) for part in ("init", "input", "shared")]
        for group in ("single", "multi")
    ]
    # Some tasks have an empty table for "no others".
    return [
        (init | shared, inputs | shared)
        for lists in groups
        for init, inputs, shared in itertools.product(*lists)
        if init or inputs or shared or lists is groups[0]
    ]


def import_solution(path: Path, import_file: Callable[[Path], ModuleType]) -> Any:
    # Solutions name their extensions alike, and would overwrite each other's builds.
    builds = Path(_extensions_folder(), hashlib.sha256(os.fsencode(os.path.relpath(path))).hexdigest()[:16])
    os.environ["TORCH_EXTENSIONS_DIR"] = str(builds)
    if path.suffix != ".cu":
        return import_file(path)
    build = importlib.import_module("torch.utils.cpp_extension").load
    return build("solution", [str(path)], extra_cuda_cflags=["-O3", "--use_fast_math"], with_cuda=True)


def load_solution(path: Path, task: TaskFile, import_file: Callable[[Path], ModuleType]) -> Any:
    """Its ModelNew, or the function that the task's Model is to call."""
    module = import_solution(path, import_file)
    direction = "backward" if task.is_backward else "forward"
    names = ["ModelNew", *([direction, f"{direction}_fn"] if task.takes_function() else [])]
    for name in names:
        if callable(found := getattr(module, name, None)):
            return found
    raise _mistake(path, f"is no solution: it must define {' or '.join(map(repr, names))}")


@functools.cache
def _extensions_folder() -> str:
    return os.environ.get("TORCH_EXTENSIONS_DIR") or os.path.expanduser("~/.cache/torch_extensions")


def _execute(path: Path, constants: dict[str, int], keywords: set[str]) -> ModuleType:
    tree = ast.parse(path.read_bytes(), str(path))
    known = set(keywords)
    for statement in tree.body:
        targets = statement.targets if isinstance(statement, ast.Assign) else []
        for target in targets:
            assert isinstance(statement, ast.Assign)
            if isinstance(target, ast.Name):
                known.add(target.id)
                statement.value = _override(target, statement.value, constants)
            elif isinstance(target, ast.Tuple) and isinstance(statement.value, ast.Tuple):
                known |= {each.id for each in target.elts if isinstance(each, ast.Name)}
                statement.value.elts[: len(target.elts)] = map(
                    functools.partial(_override, constants=constants), target.elts, list(statement.value.elts)
                )
    if unknown := sorted(set(constants) - known):
        raise _mistake(path, f"has no constant '{unknown[0]}' for 'dims' to set; it has {', '.join(sorted(known))}")
    module = sys.modules[f"_fleet_task_{path.stem}"] = ModuleType(f"_fleet_task_{path.stem}")
    module.__file__ = str(path)
    with weights.seeded(0):
        exec(compile(ast.fix_missing_locations(tree), str(path), "exec", dont_inherit=True), vars(module))
    return module


def _sets_attributes(tree: ast.AST) -> bool:
    """Whether a method other than a constructor does."""
    methods = [each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef) and each.name != "__init__"]
    return any(
        isinstance(each, (ast.Attribute, ast.Subscript))
        and isinstance(each.ctx, ast.Store)
        and ast.unparse(each).startswith("self.")
        for method in methods
        for each in ast.walk(method)
    )


def _override(target: ast.expr, value: ast.expr, constants: dict[str, int]) -> ast.expr:
    return ast.Constant(constants[target.id]) if isinstance(target, ast.Name) and target.id in constants else value


def _mistake(path: Path, message: str) -> FaultError:
    return FaultError("mistake", f"{os.path.relpath(path)} {message}", trace=f'  File "{path}", line 1, in <module>\n')
