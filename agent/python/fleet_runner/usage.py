"""Records what a process uses beside the code that it names: modules, files, folders and other processes.

The other side of this is shared/protocol/usage.hpp. It runs in the user's interpreter, so it imports only the standard
library. What native code opens, the agent sees by itself.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import importlib
import importlib.util
import inspect
import os
import re
import resource
import shutil
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any, Callable, NamedTuple

from .fingerprints import attributes_of
from .usage_leftovers import Leftovers, Test
from .usage_outside import Outside

Report = dict[str, Any]

ITEMS_IN_A_REPORT = 40
MOST_TOUCHES = 5000
# What an event has for `dir_fd` if its path is not relative to an open folder.
NO_FOLDER = (None, -1)
# The processes that these start read nothing of the project's.
PROBES_AND_COMPILERS = re.compile(r"/(triton/|torch/_inductor/|ctypes/util\.py|platform\.py|uuid\.py|cuda/pathfinder/)")
# These open a module's file only to run it or to show it.
LOADERS = re.compile(r"<frozen (importlib|zipimport)|/(importlib/|linecache\.py|_pytest/|triton/)")
KEEPERS_OF_OWN_FILES = re.compile(rf"{PROBES_AND_COMPILERS.pattern}|{LOADERS.pattern}|/(tempfile\.py|hypothesis/)")


class Origin(NamedTuple):
    # The project's lines that are under way, as far out as the import of a module.
    places: tuple[tuple[str, int], ...]
    # The files of the libraries' frames that lie within the innermost of those.
    libraries: str
    # A library does it as it is imported.
    is_start_up: bool


class Usage:
    def __init__(self, root: str) -> None:
        self._root = root + os.sep
        self._outside = Outside(root)
        self.leftovers = Leftovers(root, self._blame)
        self._modules: dict[str, None] = {}
        self._touches: dict[tuple[str, str, tuple[tuple[str, int], ...]], None] = {}
        self._roots: list[Report] = []
        self._opens: collections.Counter[str] = collections.Counter()
        self._told = {"modules": 0, "touches": 0}
        self._known_modules: set[str] = set()
        self._work_of_children = 0
        self._has_explained_child = False
        self._thread = threading.local()
        self._own = functools.cache(self._find_own)
        self._look_at_modules()
        for path in list(self._modules):  # What came before us may have done anything.
            self.add_root(self._root + path)
        self._listen()

    def _listen(self) -> None:
        handlers: dict[str, Callable[..., None]] = {
            "open": self._opened,
            "exec": self._executed,
            "os.listdir": self._listed,
            "os.scandir": self._listed,
            **dict.fromkeys(("os.remove", "shutil.rmtree"), self._removed),
            "os.truncate": lambda path, _: self._used(path, replaces=True),
            **dict.fromkeys(("os.rename", "os.link", "os.symlink"), self._moved),
            "sqlite3.connect": lambda path: self._used(path, reads=True),
            "os.mkdir": self._made_folder,
            **dict.fromkeys(("tempfile.mkstemp", "tempfile.mkdtemp"), self._made_temporary),
            "pickle.find_class": lambda module, _: self._fetched(sys.modules.get(module) or __import__(module)),
            "subprocess.Popen": self._started,
            "socket.connect": lambda *_: self._started(None),
            **dict.fromkeys(("os.system", "os.fork", "os.forkpty", "os.posix_spawn", "os.exec"), self._forked),
        }

        def hear(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                self._guarded(handlers[event], *arguments)

        sys.addaudithook(hear)
        # Python raises no event for a module that is fetched by its name, nor for multiprocessing's children.
        machinery: Any = sys.modules["_frozen_importlib"]
        children: Any = importlib.import_module("_posixsubprocess")
        import_by_name, fork_exec = machinery._gcd_import, children.fork_exec

        def fetch(*arguments: Any, **keywords: Any) -> Any:
            module = import_by_name(*arguments, **keywords)
            if sys._getframe(1).f_code.co_name == "import_module":
                self._guarded(self._fetched, module)
            return module

        def spawn(*arguments: Any) -> Any:
            self._guarded(self._forked)
            return fork_exec(*arguments)

        machinery._gcd_import, children.fork_exec = fetch, spawn
        # Nor for asking whether something is there.
        for name in ("stat", "lstat", "access"):
            self._precede(os, name, self._probed)
        self._precede(importlib.util, "find_spec", self._looked_for)
        self._precede(inspect, "getsource", self._read_source)

    def _precede(self, module: Any, name: str, handler: Callable[[Any], None]) -> None:
        original = getattr(module, name)
        # Unlike a function, it does not become a method of a class that keeps it, as pathlib's once did.
        watched = functools.update_wrapper(functools.partial(self._call_after, handler, original), original)
        for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids):
            able.update([watched] if original in able else [])
        setattr(module, name, watched)

    def _call_after(self, handler: Callable[[Any], None], call: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if arguments and keywords.get("dir_fd") is None:
            self._guarded(handler, arguments[0])
        return call(*arguments, **keywords)

    def _guarded(self, handler: Callable[..., None], *arguments: Any) -> None:
        """Nothing that goes wrong here may reach the user's code. A handler takes no lock: its caller may hold it."""
        if getattr(self._thread, "is_busy", False):
            return
        self._thread.is_busy = True
        try:
            handler(*arguments)
        except Exception:
            self.lose_sight()
        finally:
            self._thread.is_busy = False

    def lose_sight(self) -> None:
        self._touches["everything", "", ()] = None

    def _find_own(self, path: str) -> str | None:
        """From the snapshot's root. None if it lies elsewhere."""
        if not os.path.isabs(path):
            return None
        real = os.path.realpath(path) + os.sep
        return real[len(self._root) : -1] if real.startswith(self._root) else None

    def _origin(self) -> Origin:
        places, libraries = [], []
        frame: FrameType | None = sys._getframe()
        while frame:
            code = frame.f_code
            if own := self._own(code.co_filename):
                places.append((own, frame.f_lineno or code.co_firstlineno))
            elif not places:
                libraries.append(code.co_filename)
            if code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__" and (own or not places):
                return Origin(tuple(dict.fromkeys(places)), " ".join(libraries), not own)
            frame = frame.f_back
        return Origin(tuple(dict.fromkeys(places)), " ".join(libraries), False)

    def _touch(self, kind: str, path: str, origin: Origin) -> None:
        if len(self._touches) < MOST_TOUCHES:
            self._touches[kind, path, origin.places] = None
        else:
            self.lose_sight()

    def begin_test(self, test: Test) -> None:
        self._guarded(self.leftovers.begin, test)

    def end_test(self) -> None:
        self._guarded(self.leftovers.end)

    def end_session(self) -> None:
        self._guarded(self.leftovers.end_session)

    def _name_of(self, path: str) -> str:
        """The same in each run."""
        home = os.path.expanduser("~/")
        elsewhere = f"$HOME/{path[len(home) :]}" if path.startswith(home) else f"$TMPDIR/{os.path.basename(path)}"
        return self._own(path) or elsewhere

    def _blame(self, test: Test, left: str) -> None:
        file, line = test.locate()
        own = self._own(file)
        self._touch("everything", left and self._name_of(left), Origin(((own, line),) if own else (), "", False))

    def _used(self, given: Any, reads: bool = False, replaces: bool = False) -> None:
        if isinstance(given, int) or not self.leftovers.may_matter(path := os.path.abspath(os.fsdecode(given))):
            return
        origin = self._origin()
        is_of_library = KEEPERS_OF_OWN_FILES.search(origin.libraries) and "cacheprovider" not in origin.libraries
        if origin.places and not origin.is_start_up and not is_of_library:
            self.leftovers.note(path, reads, replaces)
            if reads and self.leftovers.may_be_of_another_part(path):
                self._touch("file", self._name_of(path), origin)

    def _removed(self, given: Any, folder: int | None = None) -> None:
        if folder in NO_FOLDER:
            self._used(given, replaces=True)

    def _moved(self, source: Any, target: Any, *folders: int | None) -> None:
        if all(each in NO_FOLDER for each in folders):
            self._used(source)
            self._used(target, replaces=True)

    def _made_temporary(self, given: Any) -> None:
        self.leftovers.add_temporary(os.path.abspath(os.fsdecode(given)))

    def _made_folder(self, given: Any, _: Any = None, folder: int | None = None) -> None:
        if "/_pytest/tmpdir.py" in self._origin().libraries:
            self._made_temporary(given)
        elif folder in NO_FOLDER and not os.path.isdir(given):
            if _tolerates_folder():
                self._used(given)
            else:
                self._probed(given)

    def _opened(self, given: Any, _: Any, flags: int) -> None:
        if isinstance(given, int) or (path := os.path.abspath(os.fsdecode(given))).endswith(".pyc"):
            return
        own, reads = self._own(path), flags & os.O_ACCMODE != os.O_WRONLY and not flags & os.O_TRUNC
        if flags & os.O_EXCL:
            self._probed(path)
        self._used(path, reads, replaces=bool(flags & os.O_TRUNC))
        if own is None:
            if reads:
                self._outside.add_file(path)
            return
        if "__pycache__" in own or os.path.isdir(path):
            return
        origin = self._origin()
        if not own.endswith(".py"):
            self._opens[own] += 1
        elif not origin.places or LOADERS.search(origin.libraries):
            return
        if reads:
            self._touch("file", own, origin)

    def _probed(self, given: Any) -> None:
        if not isinstance(given, (str, bytes, os.PathLike)) or "\0" in (path := os.path.abspath(os.fsdecode(given))):
            return
        self._used(path, reads=True)
        # A module that is there counts by its code.
        if os.path.isdir(path) or (path.endswith((".py", ".pyc")) and os.path.exists(path)):
            return
        origin = self._origin()
        if not origin.places or LOADERS.search(origin.libraries) or PROBES_AND_COMPILERS.search(origin.libraries):
            return
        own = self._own(path)
        self._outside.add_file(path) if own is None else self._touch("file", own, origin)

    def _looked_for(self, name: Any) -> None:
        for folder in sys.path:
            if isinstance(folder, str) and self._own(os.path.abspath(folder)) is not None:
                for ending in (".py", "/__init__.py"):
                    self._probed(os.path.join(folder, str(name).replace(".", "/") + ending))

    def _read_source(self, code: Any) -> None:
        """A compiler passes over comments. The project's own code may not."""
        origin = self._origin()
        if origin.places and not origin.libraries.replace(__file__, "").strip():
            with contextlib.suppress(TypeError):
                if own := self._own(inspect.getfile(inspect.unwrap(code))):
                    self._touch("file", own, origin)

    def _listed(self, given: Any) -> None:
        if isinstance(given, int):
            with contextlib.suppress(OSError):
                self._listed(os.readlink(f"/proc/self/fd/{given}"))
            return
        path, origin = os.path.abspath(os.fsdecode(given or ".")), self._origin()
        if not origin.places or LOADERS.search(origin.libraries):
            return
        self._used(path, reads=True)
        own = self._own(path)
        self._outside.add_folder(path) if own is None else self._touch("folder", own, origin)

    def _executed(self, code: Any) -> None:
        own = self._own(getattr(code, "co_filename", ""))
        if own and own.endswith(".py"):
            self._modules[own] = None

    def _fetched(self, module: Any) -> None:
        path = attributes_of(module).get("__file__")
        own = self._own(path) if isinstance(path, str) else None
        if own and own.endswith(".py") and (origin := self._origin()).places:
            self._touch("module", own, origin)

    def _forked(self, *_: Any) -> None:
        self._started(None)

    def _started(self, program: Any, *_: Any) -> None:
        self._has_explained_child = True
        origin = self._origin()
        if not origin.is_start_up and not PROBES_AND_COMPILERS.search(origin.libraries):
            self._touch("everything", "", origin)
        elif program and (found := shutil.which(os.fsdecode(program))):
            self._outside.add_file(os.path.realpath(found))

    def add_root(self, file: str | None, name: str = "") -> None:
        """Code that runs though no code of the project's names it. Without a name, the whole module."""
        own = self._own(file or "")
        if own and own.endswith(".py"):
            self._roots.append({"path": own, "name": name})

    def _look_at_modules(self) -> None:
        if len(sys.modules) == len(self._known_modules):
            return
        modules = sys.modules.copy()
        for name in modules.keys() - self._known_modules:
            attributes = attributes_of(modules[name])
            file = attributes.get("__file__")
            own = self._own(file) if isinstance(file, str) and file.startswith(self._root) else None
            if own and own.endswith(".py"):
                self._modules[own] = None
            elif own is None and isinstance(file, str):
                self._outside.add_file(file)
        self._known_modules = set(modules)
        self._outside.add_surroundings()

    def loaded_modules(self) -> list[str]:
        self._guarded(self._look_at_modules)
        return list(self._modules)

    def _look_at_children(self) -> None:
        work = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt
        if work != self._work_of_children and not self._has_explained_child:
            self.lose_sight()
        self._work_of_children = work

    def reports(self) -> Iterator[Report]:
        """What is new since the last call, in pieces that fit a message."""
        self._guarded(self._look_at_children)
        modules, touches = self.loaded_modules()[self._told["modules"] :], list(self._touches)[self._told["touches"] :]
        self._told["modules"] += len(modules)
        self._told["touches"] += len(touches)
        folders = (self._own(os.path.abspath(each)) for each in sys.path if modules and isinstance(each, str))
        opens, self._opens, roots, self._roots = self._opens, collections.Counter(), self._roots, []
        lists: dict[str, list[Any]] = {
            "modules": modules,
            "search_path": [each for each in folders if each is not None],
            "roots": roots,
            "outside": self._outside.take_news(),
            "opens": list(opens.items()),
            "touches": [
                {"kind": kind, "path": path, "places": [{"path": file, "line": line} for file, line in places[:20]]}
                for kind, path, places in touches
            ],
        }
        for first in range(0, max(map(len, lists.values())), ITEMS_IN_A_REPORT):
            report: Report = {name: items[first : first + ITEMS_IN_A_REPORT] for name, items in lists.items()}
            yield {**report, "opens": dict(report["opens"])}


def _tolerates_folder() -> bool:
    """Whether the folder that is being made may be there already, by the call of makedirs or of pathlib."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename == __file__:
        frame = frame.f_back
    return bool(frame and frame.f_code.co_name in ("makedirs", "mkdir") and frame.f_locals.get("exist_ok"))
