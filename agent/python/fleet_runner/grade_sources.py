"""Which files are the project's own, which kernels they define, and which of those a change touches."""

from __future__ import annotations

import ast
import functools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from .grade_watch import Kernel

NATIVE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hpp", ".hip", ".sycl")
OF_OTHERS = {"site-packages", "dist-packages", "node_modules", ".git"}
LIBRARY = re.compile(rb"TORCH_LIBRARY(?:_FRAGMENT)?\s*\(\s*(\w+)")


@dataclass
class JitFunction:
    file: str
    name: str
    mentions: set[str]


class Sources:
    def __init__(self, root: str, directory: str, changed_files: list[str] | None) -> None:
        self._root, self._directory = os.path.realpath(root), os.path.realpath(directory)
        self._changed = None if changed_files is None else {self.resolve(path) for path in changed_files}
        self.is_own = functools.cache(self._is_own)
        self._functions: list[JitFunction] = []
        self._ops: list[Kernel] = []
        # Those of PyTorch's dispatcher that its native code opens.
        self.namespaces: set[str] = set()
        for file in self._walk():
            self._read(file)
        self._touched = self._find_touched_kernels()

    def resolve(self, path: str) -> str:
        return os.path.realpath(os.path.join(self._directory, path))

    def _is_own(self, path: str) -> bool:
        file = self.resolve(path)
        is_within = file.startswith(self._root + os.sep) and os.path.isfile(file)
        return is_within and OF_OTHERS.isdisjoint(file[len(self._root) :].split(os.sep))

    def kernel_at(self, path: str, function: str) -> Kernel:
        file = self.resolve(path)
        return Kernel(f"{os.path.relpath(file, self._directory)}:{function}", file)

    def kernels(self) -> list[Kernel]:
        """Also those that nothing imports. A Triton function that another one names is not launched, but called."""
        called = {name for each in self._functions for name in each.mentions - {each.name}}
        return [self.kernel_at(each.file, each.name) for each in self._functions if each.name not in called] + self._ops

    def has_changed(self, path: str) -> bool:
        """Without a change to go by, everything has."""
        return self._changed is None or self.resolve(path) in self._changed

    def has_native_change(self) -> bool:
        return self._changed is None or any(file.endswith(NATIVE_SUFFIXES) for file in self._changed)

    def is_touched(self, kernel: Kernel) -> bool:
        return kernel.name in self._touched or (
            self.has_changed(kernel.file) if kernel.file else self.has_native_change()
        )

    def _find_touched_kernels(self) -> set[str]:
        """Those that call a Triton function of a changed file."""
        touched = [each for each in self._functions if self.has_changed(each.file)]
        others = [each for each in self._functions if not self.has_changed(each.file)]
        for callee in touched:
            touched += [each for each in others if callee.name in each.mentions]
            others = [each for each in others if callee.name not in each.mentions]
        return {self.kernel_at(each.file, each.name).name for each in touched}

    def _walk(self) -> Iterator[str]:
        for folder, inner, names in os.walk(self._root):
            inner[:] = sorted(name for name in inner if name not in OF_OTHERS and not name.startswith("."))
            yield from (os.path.join(folder, name) for name in names if name.endswith((".py", *NATIVE_SUFFIXES)))

    def _read(self, file: str) -> None:
        try:
            with open(file, "rb") as source:
                text = source.read()
            self.namespaces.update(name.decode() for name in LIBRARY.findall(text))
            if not file.endswith(".py") or not re.search(rb"@[\w.]*(jit|custom_op|triton_op)\b", text):
                return
            tree = ast.parse(text)
        except (OSError, SyntaxError, ValueError, RecursionError):
            return
        has_bare_jit = re.search(rb"from triton[\w.]* import [^\n]*\bjit\b", text)
        for function in [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]:
            for decorator in function.decorator_list:
                call = decorator if isinstance(decorator, ast.Call) else None
                name = ast.unparse(call.func if call else decorator)
                if name in ("triton.jit", "gluon.jit") or (name == "jit" and has_bare_jit):
                    self._functions.append(JitFunction(file, function.name, _names_in(function)))
                elif name.endswith(("custom_op", "triton_op")) and call and call.args:
                    op = getattr(call.args[0], "value", None)
                    self._ops += [Kernel(op, file)] if isinstance(op, str) and "::" in op else []


def _names_in(function: ast.FunctionDef) -> set[str]:
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    return {getattr(node, "id", "") or getattr(node, "attr", "") for node in nodes}
