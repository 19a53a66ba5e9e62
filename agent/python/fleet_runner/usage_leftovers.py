"""Finds the tests that leave files behind them, and those that use what another has left.

Neither can be judged by its own code alone. It imports only the standard library.
"""

from __future__ import annotations

import bisect
import os
import re
import time
from collections.abc import Iterator
from typing import Callable, NamedTuple, Optional

# CLOCK_REALTIME_COARSE. A file's time lies between this clock's and the exact one's.
COARSE_CLOCK = 5
LONGEST_TICK_MS = 20
NO_TESTS_FILES = {"__pycache__", ".git", ".hypothesis", ".pytest_cache"}
BASE_OF_PYTEST = re.compile(r"pytest-(of-.*|\d+)")

State = Optional[tuple[int, int, int]]


class Test(NamedTuple):
    file: str
    # Gives the file and line of its definition.
    locate: Callable[[], tuple[str, int]]


# Stands for imports and for the fixtures that tests share, which run for whichever test needs them.
SETUP = Test("", lambda: ("", 0))


def _state_of(path: str) -> State:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_ino, status.st_size


def _lies_in(path: str, folders: set[str]) -> bool:
    while path not in folders and path != (parent := os.path.dirname(path)):
        path = parent
    return path in folders


def _wait_for_tick(past: int) -> None:
    """Or what a quick test writes could pass for the setup's. It gives up on a clock that a test has stopped."""
    for _ in range(LONGEST_TICK_MS):
        if time.clock_gettime_ns(COARSE_CLOCK) > past:
            return
        time.sleep(0.001)


class Leftovers:
    """`blame` gets a test, with the file that it has left, or with none if it only uses one."""

    def __init__(self, root: str, blame: Callable[[Test, str], None]) -> None:
        self.has_files_in_common = False
        self._root, self._home = root + os.sep, os.path.expanduser("~/")
        self._blame = blame
        self._temporary = ("/tmp/", os.path.normpath(os.environ.get("TMPDIR", "/tmp")) + os.sep)
        self._shared_folders: set[str] = set()
        self._private: set[str] = set()
        self._files_at_start: set[str] | None = None
        self._test: Test | None = None
        self._scope = "function"
        self._own: set[str] = set()
        self._before: dict[str, State] = {}
        self._left: dict[str, Test] = {}
        self._movers: dict[str, Test] = {}
        self._writers: dict[str, str] = {}
        # What native code and children write goes unseen, so such a file is traced to its test by its time.
        self._starts = [0]
        self._ends: list[int] = []
        self._authors: list[Test | None] = [SETUP]
        self._was_setup = True

    def _begin_span(self, author: Test | None) -> None:
        self._ends.append(time.time_ns())
        if author and (author is SETUP) != self._was_setup:
            self._was_setup = author is SETUP
            _wait_for_tick(self._ends[-1])
        self._starts.append(time.clock_gettime_ns(COARSE_CLOCK))
        self._authors.append(author)

    def _authors_at(self, stamp: int) -> list[Test]:
        spans = self._authors[bisect.bisect_left(self._ends, stamp) : bisect.bisect(self._starts, stamp)]
        return [each for each in spans if each and each is not SETUP]

    def _walk(self, top: str) -> Iterator[str]:
        for folder, folders, files in os.walk(top):
            folders[:] = [
                each for each in folders if each not in NO_TESTS_FILES and f"{folder}/{each}" not in self._private
            ]
            yield from filter(os.path.exists, (os.path.join(folder, each) for each in files))

    def _is_temporary(self, path: str) -> bool:
        return not (path + os.sep).startswith((self._root, self._home)) and path.startswith(self._temporary)

    def begin(self, test: Test) -> None:
        if self._files_at_start is None:
            self._files_at_start = set(self._walk(self._root[:-1]))
        self._test, self._own = test, set()
        self._begin_span(test)

    def enter_fixture(self, scope: str) -> None:
        self._scope = scope
        self._begin_span(self._test if scope == "function" else SETUP)

    def _leave(self, test: Test, path: str) -> None:
        self._left[path] = self._left[os.path.dirname(path)] = test
        self._blame(test, path)

    def end(self) -> None:
        for path, state in self._before.items():
            if self._test and _state_of(path) != state:
                self._leave(self._test, path)
        self._test, self._before = None, {}
        self._begin_span(None)

    def end_session(self) -> None:
        if self._files_at_start is None:
            return
        files = {path for top in (self._root[:-1], *self._shared_folders) for path in self._walk(top)}
        for path in (files | self._files_at_start) - self._left.keys() - self._private:
            for test in self._find_authors(path):
                self._leave(test, path)

    def _find_authors(self, path: str) -> list[Test]:
        """Of a file that is gone, the nearest folder tells."""
        while not (state := _state_of(path)):
            if path in self._movers:
                return [self._movers[path]]
            path = os.path.dirname(path)
        return self._authors_at(state[0])

    def add_temporary(self, path: str) -> None:
        """A folder or a file whose name no other test could guess, unless it is made for several."""
        if self._test and self._scope == "function" and not BASE_OF_PYTEST.fullmatch(os.path.basename(path)):
            self._own.add(path)
            self._private.add(path)
        elif not _lies_in(path, self._shared_folders):
            self._shared_folders.add(path)

    def may_matter(self, path: str) -> bool:
        is_writable = (path + os.sep).startswith((self._root, self._home, *self._temporary))
        is_in_test = self._test is not None and self._scope not in ("session", "package")
        return is_in_test and is_writable and not self._is_cached(path) and not _lies_in(path, self._own)

    def _is_cached(self, path: str) -> bool:
        """The caches that last are links out of HOME."""
        if not path.startswith(self._home):
            return False
        return "/torch_extensions/" in path or not os.path.realpath(path).startswith(self._home)

    def may_be_of_another_part(self, path: str) -> bool:
        """Of a path outside the project. Each part has its own temporary files."""
        return path.startswith(self._home) or (self._is_temporary(path) and not os.path.lexists(path))

    def note(self, path: str, reads: bool, replaces: bool) -> None:
        """The test is about to read, list, ask about or alter it."""
        if not (test := self._test) or (self._scope != "function" and self._is_temporary(path)):
            return
        if replaces and path.startswith(self._root) and self._writers.setdefault(path, test.file) != test.file:
            self.has_files_in_common = True
        if path in self._before:
            return
        state, is_folder = _state_of(path), os.path.isdir(path)
        if not is_folder:
            self._before[path] = state
        elif not reads:
            self._movers[path] = test
        if not reads:
            return
        by_time = self._authors_at(state[0]) if state and not is_folder else []
        others = [each for each in ([self._left[path]] if path in self._left else by_time) if each is not test]
        # A temporary file that is missing is in no record, and any test may come to write it.
        if others or (state is None and self._is_temporary(path)):
            for each in (*others, test):
                self._blame(each, "")
        # What lies in HOME is most likely a cache, which either test would fill.
        if not is_folder and not path.startswith(self._home) and any(each.file != test.file for each in others):
            self.has_files_in_common = True
