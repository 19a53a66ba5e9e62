"""Finds the tests that leave files behind them, and those that use what another has left.

Neither can be judged by its own code alone. It imports only the standard library.
"""

from __future__ import annotations

import bisect
import os
import time
from typing import Any, Callable

from .usage_outside import CACHES

# How far the clock that stamps files may lag.
TICK_NS = 10_000_000


def _state_of(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_ino, status.st_size


class Leftovers:
    """A test is any object. `blame` gets it, with the file that it has left, or with none if it only uses one."""

    def __init__(self, root: str, blame: Callable[[Any, str], None]) -> None:
        home = os.path.expanduser("~")
        self._blame = blame
        self._temporary = {"/tmp", os.path.normpath(os.environ.get("TMPDIR", "/tmp"))}
        self._writable = tuple(folder + os.sep for folder in (root, home, *self._temporary))
        self._caches = tuple(f"{home}/{each}" for each in CACHES)
        # No other test could guess these names.
        self._private = {f"{folder}/pytest-of-" for folder in self._temporary}
        self._shared = (root + os.sep, home + os.sep)
        self._test: Any = None
        self._before: dict[str, tuple[int, int, int] | None] = {}
        self._left: set[str] = set()
        # Native code's writes go unseen, so a file is traced to its test by its time.
        self._times: list[int] = []
        self._authors: list[Any] = []
        self._is_in_fixture_of_all = False

    def add_private(self, path: Any) -> None:
        self._private.add(os.path.abspath(os.fsdecode(path)))

    def _is_private(self, path: str, start: str) -> bool:
        """The project itself may lie in such a folder."""
        return path.startswith(start) and not any(
            path.startswith(folder) and folder.startswith(start) for folder in self._shared
        )

    def _begin_span(self, author: Any) -> None:
        self._times.append(time.time_ns())
        self._authors.append(author)

    def begin(self, test: Any) -> None:
        """Ends the one before. None follows the last."""
        for path, state in self._before.items():
            if _state_of(path) != state:
                self._left.update((path, os.path.dirname(path)))
                self._blame(self._test, path)
        self._test, self._before = test, {}
        self._begin_span(test)

    def enter_fixture(self, scope: str) -> None:
        """One that tests share runs for whichever needs it first, so what it makes is not that test's."""
        self._is_in_fixture_of_all = scope in ("session", "package")
        self._begin_span(self._test if scope == "function" else None)

    def may_matter(self, path: str) -> bool:
        is_in_test = self._test is not None and not self._is_in_fixture_of_all
        return is_in_test and (path + os.sep).startswith(self._writable) and not path.startswith(self._caches)

    def note(self, path: str, reads: bool) -> None:
        """The test is about to read, list, ask about or alter it."""
        if path in self._before:
            return
        state, is_folder = _state_of(path), os.path.isdir(path)
        is_private = any(self._is_private(path, start) for start in self._private)
        if not is_folder and not is_private:
            self._before[path] = state
        if not reads:
            return
        # A file that is missing there is in no record, and any test may come to write it.
        if path in self._left or (state is None and not is_private and os.path.dirname(path) in self._temporary):
            self._blame(self._test, "")
        elif state and not is_folder:
            first, last = (bisect.bisect(self._times, state[0] + lag) for lag in (0, TICK_NS))
            authors = self._authors[max(first - 1, 0) : last]
            others = [each for each in authors if each is not None and each is not self._test]
            # Nearly every private file is of the test itself, or of a fixture.
            if others and (not is_private or len(others) == len(authors)):
                for test in (*others, self._test):
                    self._blame(test, "")
