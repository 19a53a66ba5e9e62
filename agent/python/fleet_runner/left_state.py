"""Finds what a file's tests leave changed in memory, where those of later files may meet it.

It imports nothing of the user's, and calls none of the project's code.
"""

from __future__ import annotations

import contextlib
import os
import sys
import types
import warnings
from collections.abc import Iterator
from typing import Any, Callable

from .fingerprints import Fingerprints, attributes_of
from .suite_news import as_text

# By name and the module that holds it.
State = dict[tuple[str, str], Any]

IMPORT_OF = "the import of "
LONGEST_NAME = 200
CHANGES_IN_A_REPORT = 40
# Test runners and libraries keep these for themselves.
OWN_VARIABLES = ("PYTEST_", "COV_CORE_", "TORCHINDUCTOR_CACHE_DIR", "KMP_", "CUDA_MODULE_LOADING")
# They are read through functions, so no module's attributes show them.
SETTINGS: dict[str, dict[str, Callable[[Any], Any]]] = {
    "os": {"working folder": lambda os: os.getcwd()},
    "sys": {"path": lambda sys: tuple(sys.path), "recursion limit": lambda sys: sys.getrecursionlimit()},
    "numpy": {"handling of errors": lambda numpy: numpy.geterr()},
    "jax": {"config": lambda jax: dict(jax.config.values)},
    "torch": {
        "default dtype": lambda torch: torch.get_default_dtype(),
        "default device": lambda torch: getattr(torch._GLOBAL_DEVICE_CONTEXT, "device_context", None) is not None,
        "grad mode": lambda torch: torch.is_grad_enabled(),
        "determinism": lambda torch: torch.are_deterministic_algorithms_enabled(),
        "autocast": lambda torch: (torch.is_autocast_enabled(), torch.is_autocast_cpu_enabled()),
        "matmul precision": lambda torch: torch.backends.cuda.matmul.allow_tf32,
        "float32 precision": lambda torch: torch.backends.cuda.matmul.fp32_precision,
        "half reductions": lambda torch: torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction,
        "bfloat16 reductions": lambda torch: torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction,
        "cuDNN precision": lambda torch: torch.backends.cudnn.allow_tf32,
        "cuDNN tuning": lambda torch: torch.backends.cudnn.benchmark,
    },
}


class LeftState:
    """The other side of its reports is StateChange, in shared/protocol/usage.hpp."""

    def __init__(self, request: dict[str, Any]) -> None:
        self._changes: list[dict[str, str]] = []
        self._root = request["root"] + os.sep
        # A sanitizer would report the reading of memory that nothing has written.
        self._reads_tensors = not request["is_under_tool"]
        self._test_files: set[str] = set()
        self._fixtures: State = {}
        self._file = self._latest_file = ""
        self._before: State = {}
        self._told: set[tuple[str, str]] = set()

    def pass_over(self, test_file: str) -> None:
        """What that module holds is its own tests' alone."""
        self._test_files.add(self._own(test_file))

    def begin_file(self, file: str) -> None:
        if self._own(file) != self._file:
            self.leave_file()
            self._file = self._latest_file = self._own(file)

    def leave_file(self) -> None:
        """What changes from now on is the next file's doing."""
        self._end_file()
        self._before = self._before or self._look()

    def _end_file(self) -> None:
        if not self._file:
            return
        now = self._look()
        for name, holder in sorted(_differences(self._before, now)):
            if self._is_comparable(name, holder) and not self._told.issuperset([("", name), (self._file, holder)]):
                self._told.update([("", name), (self._file, holder)])
                self._changes.append({"file": self._file, "name": as_text(name)[:LONGEST_NAME], "holder": holder})
        self._file, self._before = "", now

    def _is_comparable(self, name: str, holder: str) -> bool:
        """A module of the project's that a test imports is state as a whole, since it may go by how that test ran."""
        if holder:
            return (IMPORT_OF + holder, holder) in self._before or name.startswith(IMPORT_OF)
        return (name, holder) in self._before or name.startswith(("os.", "sys."))

    def finish(self) -> Iterator[dict[str, Any]]:
        self._end_file()
        for first in range(0, len(self._changes), CHANGES_IN_A_REPORT):
            yield {"state_changes": self._changes[first : first + CHANGES_IN_A_REPORT]}

    @contextlib.contextmanager
    def setting_up(self, serves_all: bool) -> Iterator[None]:
        """For a fixture that files share. Unless all tests ask for it, they meet its other effects only by chance."""
        before = self._look()
        yield
        now = self._look()
        if not self._file:  # Its teardown for another parameter came just before.
            self._file, self._before = self._latest_file, before
        for key in _differences(before, now):
            if serves_all or key in self._fixtures:
                self._before.pop(key, None)
                self._before.update({key: now[key]} if key in now else {})

    def add_fixture(self, name: str, file: str, value: Any) -> Callable[[], None]:
        """Returns what to call before its teardown."""
        key = f"fixture {name}", self._own(file)
        self._fixtures[key] = value

        def let_go() -> None:
            self._end_file()
            self._fixtures.pop(key, None)
            self._before = {}

        return let_go

    def _own(self, file: Any) -> str:
        """From the snapshot's root. Empty if it lies elsewhere."""
        return file[len(self._root) :] if type(file) is str and file.startswith(self._root) else ""

    def _look(self) -> State:
        try:
            return _read_settings() | self._read_modules()
        except Exception:  # It must not reach the user's tests, and stands for any change.
            return {("os.environ or other state that could not be read", ""): object()}

    def _read_modules(self) -> State:
        state: State = {}
        loaded = sys.modules.copy()
        state.update({(f"sys.modules[{name!r}]", ""): id(each) for name, each in loaded.items() if _is_mock(each)})
        modules = {name: attributes_of(each) for name, each in loaded.items() if _is_module(each)}
        files = {name: file for name, held in modules.items() if (file := self._own(held.get("__file__")))}
        prints, libraries = Fingerprints(set(files), self._reads_tensors), {}
        for module, file in files.items():
            state[IMPORT_OF + file, file] = None
            for name, value in modules[module].copy().items():
                if _is_module(value):
                    libraries[str(attributes_of(value).get("__name__"))] = value
                elif file not in self._test_files and not name.startswith(("__", "@")):
                    state[f"{module}.{name}", file] = prints.take(value)
        state.update({key: prints.take(value) for key, value in self._fixtures.items()})
        for name, library in libraries.items():
            if name not in files:
                state[f"patches of {name}", ""] = sorted(self._find_patches(name, library, 2))
        return state

    def _find_patches(self, path: str, module: Any, depth: int) -> Iterator[tuple[str, int]]:
        """The project's functions, and mocks, that stand in a library."""
        for name, value in attributes_of(module).copy().items():
            kind = type(value)
            if kind is types.FunctionType:
                if value.__code__.co_filename.startswith(self._root):
                    yield f"{path}.{name}", id(value)
            elif _is_mock(value):
                yield f"{path}.{name}", id(value)
            elif depth and kind is types.ModuleType and attributes_of(value).get("__name__") == f"{path}.{name}":
                yield from self._find_patches(f"{path}.{name}", value, depth - 1) if name[0] != "_" else ()


def _is_module(value: Any) -> bool:
    return issubclass(type(value), types.ModuleType)


def _is_mock(value: Any) -> bool:
    return type(value).__module__ == "unittest.mock"


def _read_settings() -> State:
    variables = os.environ.copy().items()
    state: State = {
        (f"os.environ[{name!r}]", ""): value for name, value in variables if not name.startswith(OWN_VARIABLES)
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for library, settings in SETTINGS.items():
            for name, read in settings.items() if library in sys.modules else ():
                with contextlib.suppress(Exception):  # Its version may lack the setting.
                    state[f"{library}'s {name}", ""] = repr(read(sys.modules[library]))
    return state


def _differences(before: State, after: State) -> list[tuple[str, str]]:
    absent = object()
    return [key for key in before.keys() | after.keys() if before.get(key, absent) != after.get(key, absent)]
