"""Finds what a file's tests leave changed in memory, where those of later files may meet it.

It imports nothing of the user's, and calls none of the project's code.
"""

from __future__ import annotations

import collections
import contextlib
import itertools
import os
import sys
import types
import warnings
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, Callable

from .suite_news import as_text

# By name and the module that holds it.
State = dict[tuple[str, str], Any]

DEEPEST = 3
MOST_ITEMS = 64
LARGEST_ARRAY = 1 << 20
LONGEST_NAME = 200
CHANGES_IN_A_REPORT = 40
PLAIN = (type(None), bool, int, float, complex, str, bytes)
SEQUENCES: tuple[Any, ...] = (list, tuple, set, collections.deque)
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
        "autocast": lambda torch: torch.is_autocast_enabled(),
        "matmul precision": lambda torch: torch.backends.cuda.matmul.allow_tf32,
        "float32 precision": lambda torch: torch.backends.cuda.matmul.fp32_precision,
        "half reductions": lambda torch: torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction,
        "bfloat16 reductions": lambda torch: torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction,
        "cuDNN precision": lambda torch: torch.backends.cudnn.allow_tf32,
        "cuDNN tuning": lambda torch: torch.backends.cudnn.benchmark,
    },
}


def attributes_of(value: Any) -> dict[str, Any]:
    """Asking a lazy module for one would load it."""
    try:
        attributes: dict[str, Any] = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return attributes


class LeftState:
    """The other side of its reports is StateChange, in shared/protocol/usage.hpp."""

    def __init__(self, root: str) -> None:
        self._changes: list[dict[str, str]] = []
        self._root = root + os.sep
        self._test_files: set[str] = set()
        self._fixtures: State = {}
        self._file = ""
        self._before: State = {}
        self._told: set[tuple[str, str]] = set()

    def pass_over(self, test_file: str) -> None:
        """What that module holds is its own tests' alone."""
        self._test_files.add(self._own(test_file))

    def begin_file(self, file: str) -> None:
        if self._own(file) != self._file:
            self._end_file()
            self._file = self._own(file)
            self._before = self._before or self._look()

    def _end_file(self) -> None:
        if not self._file:
            return
        watched, now = {holder for _, holder in self._before if holder}, self._look()
        for name, holder in sorted(_differences(self._before, now)):
            # What a module is set to as it is imported is the same for any file that imports it.
            is_comparable = (name, holder) in self._before or name.startswith("os.") or holder in watched
            if is_comparable and not self._told.issuperset([("", name), (self._file, holder)]):
                self._told.update([("", name), (self._file, holder)])
                self._changes.append({"file": self._file, "name": as_text(name)[:LONGEST_NAME], "holder": holder})
        self._file, self._before = "", now

    def finish(self) -> Iterator[dict[str, Any]]:
        self._end_file()
        for first in range(0, len(self._changes), CHANGES_IN_A_REPORT):
            yield {"state_changes": self._changes[first : first + CHANGES_IN_A_REPORT]}

    @contextlib.contextmanager
    def excusing(self) -> Iterator[None]:
        """For the setup of a fixture that files share, which runs for whichever needs it."""
        before = self._look()
        yield
        now = self._look()
        for key in _differences(before, now):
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
        modules = {name: attributes_of(module) for name, module in sys.modules.copy().items()}
        files = {name: file for name, held in modules.items() if (file := self._own(held.get("__file__")))}
        prints, libraries = Fingerprints(set(files)), {}
        for module, file in files.items():
            state[module, file] = None
            for name, value in modules[module].copy().items():
                if issubclass(type(value), types.ModuleType):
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
            elif kind.__module__ == "unittest.mock":
                yield f"{path}.{name}", id(value)
            elif depth and kind is types.ModuleType and attributes_of(value).get("__name__") == f"{path}.{name}":
                yield from self._find_patches(f"{path}.{name}", value, depth - 1) if name[0] != "_" else ()


class Fingerprints:
    """Each changes with its value. A library's objects, such as Triton's kernels with their caches, are not entered."""

    def __init__(self, own_modules: set[str]) -> None:
        self._own_modules = own_modules
        self._taken: dict[tuple[int, int], tuple[Any, int]] = {}

    def take(self, value: Any, depth: int = DEEPEST) -> Any:
        if any(type(value) is kind for kind in PLAIN):
            return repr(value) if type(value) is float else value
        key = id(value), depth
        if key not in self._taken:
            try:
                contents = self._describe(value, depth - 1) if depth else ()
            except RuntimeError:  # Another thread is changing it, or a tensor keeps no version.
                contents = ()
            self._taken[key] = value, hash(contents or (id(value),))
        return self._taken[key][1]

    def _describe(self, value: Any, depth: int) -> tuple[Any, ...]:
        kind = type(value)
        if issubclass(kind, dict):
            return dict.__len__(value), *self._take_all(itertools.chain.from_iterable(dict.items(value)), depth)
        for sequence in SEQUENCES:
            if issubclass(kind, sequence):
                return sequence.__len__(value), *self._take_all(sequence.__iter__(value), depth)
        if kind is attributes_of(sys.modules.get("numpy")).get("ndarray"):
            return (value.shape, zlib.crc32(value.tobytes())) if value.nbytes <= LARGEST_ARRAY else ()
        if (kind.__module__, kind.__name__) in (("torch", "Tensor"), ("torch.nn.parameter", "Parameter")):
            return id(value), value._version
        is_class = issubclass(kind, type)
        held = vars(value) if is_class else attributes_of(value)
        if (
            kind is not types.SimpleNamespace
            and (held.get("__module__") if is_class else kind.__module__) not in self._own_modules
        ):
            return ()
        return id(value), *((name, self.take(each, depth)) for name, each in held.items() if name[:2] != "__")

    def _take_all(self, items: Iterable[Any], depth: int) -> list[Any]:
        return [self.take(each, depth) for each in itertools.islice(items, MOST_ITEMS)]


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
