"""Makes the user's own pytest grade tests that have passed, in place of running them once.

This process reports no result of a test, and ends without pytest's reports and caches being written.
"""

from __future__ import annotations

import collections
import faulthandler
import functools
import hashlib
import json
import os
from collections.abc import Generator
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from .after_import import after_import
from .grade_course import Course, Request, Test
from .triton_keys import sharpen_keys

Hook = Generator[None, Any, None]

LONGEST_NAME = 400


def pytest_addhooks(pluginmanager: Any) -> None:
    """This comes before any conftest.py is imported."""
    plugins = os.environ.get("PYTEST_PLUGINS", "").split(",")
    if __name__ not in plugins:
        return
    # A pytest that a test starts is the test's own.
    os.environ["PYTEST_PLUGINS"] = ",".join(name for name in plugins if name != __name__)
    after_import({"triton.compiler": sharpen_keys})
    with open(os.environ.pop("FLEET_GRADE_REQUEST")) as file:
        pluginmanager.register(Grader(Request(**json.load(file))), "fleet-grader")


class Grader:
    def __init__(self, request: Request) -> None:
        self._wanted = set(request.tests)
        self._course = Course(request)
        self._log = os.dup(2)
        self._names: dict[Any, str] = {}
        self._uses: collections.Counter[str] = collections.Counter()
        self._reports: list[Any] = []
        self._patience = request.test_timeout

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: Any) -> Hook:
        if hasattr(config.option, "numprocesses"):
            config.option.numprocesses, config.option.dist, config.option.tx = 0, "no", []
        if getattr(config.option, "basetemp", None):  # pytest empties it, under the feet of the real tests.
            config.option.basetemp = f"{os.path.normpath(config.option.basetemp)}-{os.urandom(8).hex()}"
        # Most reruns fail, and any other style takes longer than they do.
        config.option.tbstyle = "native"
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Hook:
        self._name(items)
        yield
        self._name(items)

    def _name(self, items: list[Any]) -> None:
        """As pytest_plugin does."""
        for item in [item for item in items if item not in self._names]:
            name = item.nodeid.encode(errors="backslashreplace").decode().replace("\0", "\\x00")
            if len(name) > LONGEST_NAME:
                name = f"{name[:LONGEST_NAME]}...{hashlib.sha256(name.encode()).hexdigest()[:12]}"
            self._uses[name] += 1
            self._names[item] = name if self._uses[name] == 1 else f"{name} ({self._uses[name]})"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> None:
        items = {self._names.get(item, item.nodeid): item for item in session.items}
        wanted = {name: item for name, item in items.items() if name in self._wanted}
        self._course.grade(
            {name: Test(str(item.fspath), functools.partial(self._run, item)) for name, item in wanted.items()}
        )
        os._exit(0)

    def _run(self, item: Any, patience: float) -> bool | None:
        self._reports, self._patience = [], patience
        # Without a next item every fixture is torn down, so none keeps a spoil, or hides the launch that made it.
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
        faulthandler.cancel_dump_traceback_later()
        item._report_sections.clear()
        if any(report.failed for report in self._reports):
            return False
        return any(report.when == "call" and report.passed for report in self._reports) or None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> bool:
        """Comes before that of plugins which would retry a failure."""
        self._end_on_hang()
        reports = runtestprotocol(item, log=False, nextitem=None)
        self._reports += reports
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self) -> None:
        self._end_on_hang()  # pytest calls it off at a failure.

    def pytest_runtest_logreport(self, report: Any) -> None:
        """Only subtests come this way."""
        self._reports += [report] if report.failed else []

    def _end_on_hang(self) -> None:
        faulthandler.dump_traceback_later(self._patience, exit=True, file=self._log)
