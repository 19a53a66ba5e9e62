"""Tells the agent of a suite's tests as they go. The other side of this is stages/suite/news.cpp.

This runs in the user's interpreter, so it imports only the standard library.
"""

from __future__ import annotations

import collections
import contextlib
import faulthandler
import filecmp
import hashlib
import json
import os
import sys
import time
from typing import Any

from .runtimes import STICKY_ERRORS, runtime_of

LONGEST_NAME = 400
LONGEST_MESSAGE = 1000
LONGEST_TRACE = 3000
LONGEST_OUTPUT = 2000
# The agent reads lines of a limited length.
TESTS_IN_A_LINE = 200
BEST_TO_WORST = ["passed", "flaky", "xfailed", "skipped", "failed"]


def as_text(text: object) -> str:
    return str(text).encode(errors="backslashreplace").decode()


def worsen(test: dict[str, Any], found: dict[str, Any]) -> None:
    if BEST_TO_WORST.index(found["status"]) > BEST_TO_WORST.index(test["status"]):
        test.update(found)


def take_request() -> dict[str, Any]:
    """It comes on stdin, which the tests then find empty."""
    request: dict[str, Any] = json.loads(os.pread(0, os.fstat(0).st_size, 0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return request


class News:
    """Each piece is a marked line of JSON."""

    def __init__(self, request: dict[str, Any], output: int) -> None:
        self.request = request
        self._output = output
        self._uses: collections.Counter[str] = collections.Counter()

    def tell(self, **news: object) -> None:
        line = f"{self.request['mark']}{json.dumps(news)}\n".encode()
        while line:
            line = line[os.write(self._output, line) :]

    def tell_many(self, subject: str, tests: list[dict[str, Any]]) -> None:
        for first in range(0, len(tests), TESTS_IN_A_LINE):
            self.tell(**{subject: tests[first : first + TESTS_IN_A_LINE]})

    def name(self, given: str) -> str:
        """Each call gives a name of its own."""
        name = as_text(given).replace("\0", "\\x00")
        if len(name) > LONGEST_NAME:
            name = f"{name[:LONGEST_NAME]}...{hashlib.sha256(name.encode()).hexdigest()[:12]}"
        self._uses[name] += 1
        return name if self._uses[name] == 1 else f"{name} ({self._uses[name]})"

    def is_own(self, path: str) -> bool:
        return os.path.realpath(path).startswith(self.request["root"] + os.sep) and "site-packages" not in path

    def refuse_installed_copies(self, allows_equal: bool = False) -> None:
        """An installed copy of one of the snapshot's packages would hide the change under test."""
        packages = self.request["packages"]
        for name in [name for name in packages if name in sys.modules]:
            folder, origin = packages.pop(name), getattr(sys.modules[name], "__file__", None)
            is_installed = origin and not os.path.realpath(origin).startswith(self.request["root"] + os.sep)
            if not is_installed or name in getattr(sys, "stdlib_module_names", ()):
                continue
            if not allows_equal or self._differs(name, str(origin), os.path.join(self.request["root"], folder)):
                cure = "set project.python_path, or external = true"
                self.tell(
                    error=as_text(f"'{name}' was imported from {origin}, not from the snapshot's {folder}; {cure}")
                )

    @staticmethod
    def _differs(package: str, origin: str, source: str) -> bool:
        if not os.path.isdir(source):
            return os.path.isfile(source) and not filecmp.cmp(source, origin, shallow=False)
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__file__", None) if name.partition(".")[0] == package else None
            own = os.path.join(source, os.path.relpath(file, os.path.dirname(origin))) if file else ""
            if file and os.path.isfile(own) and not filecmp.cmp(own, file, shallow=False):
                return True
        return False


class Supervisor:
    """For a process that the agent follows, so that a hang or a fault of the device falls on the right test."""

    def __init__(self, news: News, output: int) -> None:
        self._news = news
        self._output = output
        self._margin = min(news.request["timeout"] / 5, 1)
        self._armed_until = 0.0
        self._runtime = runtime_of(os.environ.get("FLEET_VENDOR", ""))

    def start(self, name: str) -> None:
        self._news.tell(start=name)
        # Arming starts a thread, which costs more than a short test does.
        if time.monotonic() > self._armed_until:
            faulthandler.dump_traceback_later(self._news.request["timeout"] - self._margin, file=self._output)
            self._armed_until = time.monotonic() + self._margin / 10

    def stop(self) -> None:
        faulthandler.cancel_dump_traceback_later()
        self._armed_until = 0.0

    def end(self, test: dict[str, Any]) -> None:
        code = self._find_sticky_error()
        if code and test["status"] != "failed":
            message = f"it left its {self._runtime.name} context unusable, with error {code}"
            test.update(status="failed", phase="call", message=message)
        if test["status"] == "failed":
            self.stop()  # pytest has disarmed it.
        self._news.refuse_installed_copies()
        self._news.tell(test=test)
        if code:
            with contextlib.suppress(OSError, ValueError):
                sys.stdout.flush()
            os._exit(0)

    def _find_sticky_error(self) -> int:
        """Also waits for the test's kernels, so that a fault of theirs does not fall on the next test."""
        code = self._runtime.find_wait()()
        return code if code in STICKY_ERRORS else 0
