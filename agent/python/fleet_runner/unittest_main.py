"""Stands in for `python -m unittest`, and lists its tests or runs all or some, for an agent that follows its output."""

from __future__ import annotations

import contextlib
import inspect
import io
import os
import sys
import time
import traceback
import unittest
from typing import TYPE_CHECKING, Any

from fleet_runner.left_state import LeftState
from fleet_runner.suite_news import (
    LONGEST_MESSAGE,
    LONGEST_OUTPUT,
    LONGEST_TRACE,
    News,
    Supervisor,
    as_text,
    take_request,
    worsen,
)

if TYPE_CHECKING:
    from collections.abc import Iterator


def walk(suite: Any) -> Iterator[Any]:
    for each in suite:
        yield from walk(each) if isinstance(each, unittest.BaseTestSuite) else [each]


def prune(suite: Any, kept: set[int]) -> None:
    """In place, since a project's own suite class may do work around its tests."""
    suite._tests = [each for each in suite if isinstance(each, unittest.BaseTestSuite) or id(each) in kept]
    for each in suite:
        if isinstance(each, unittest.BaseTestSuite):
            prune(each, kept)


def file_of(test: Any) -> str:
    return getattr(sys.modules.get(type(test).__module__), "__file__", None) or ""


def place(test: Any) -> dict[str, Any]:
    code = getattr(inspect.unwrap(getattr(test, getattr(test, "_testMethodName", ""), place)), "__code__", None)
    line = {"path": as_text(code.co_filename), "line": code.co_firstlineno} if code else None
    return {"file": as_text(file_of(test)), "location": line}


def explain(error: Any, news: News) -> dict[str, Any]:
    frames = traceback.extract_tb(error[2])
    own = [frame for frame in frames if news.is_own(frame.filename)] or frames[-1:]
    message = as_text("".join(traceback.format_exception_only(*error[:2]))).strip()
    # The end of a long one is what its message lacks.
    trace = as_text("".join(traceback.format_list(own))) + message[-LONGEST_MESSAGE:]
    return {"status": "failed", "message": message[:LONGEST_MESSAGE], "trace": trace[-LONGEST_TRACE:]}


def explain_unloaded(test: Any) -> dict[str, Any] | None:
    """The loader makes a test of a module that does not import, or that skips itself."""
    if type(test).__module__ != "unittest.loader":
        return None
    result = unittest.TestResult()
    test.run(result)
    found = {"name": test._testMethodName, "phase": "collect"}
    if result.skipped:
        return {**found, "status": "skipped", "message": as_text(result.skipped[0][1])[:LONGEST_MESSAGE]}
    trace = as_text(result.errors[0][1]).strip()
    message = trace.splitlines()[-1][:LONGEST_MESSAGE]
    return {**found, "status": "failed", "message": message, "trace": trace[-LONGEST_TRACE:]}


class Copier:
    """A stream that also keeps the end of what is written."""

    def __init__(self, stream: Any, copy: io.StringIO) -> None:
        self._stream, self._copy = stream, copy

    def write(self, text: str) -> Any:
        if self._copy.tell() > 50 * LONGEST_OUTPUT:
            end = self._copy.getvalue()[-LONGEST_OUTPUT:]
            self._copy.seek(0)
            self._copy.truncate(self._copy.write(end))
        self._copy.write(text)
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class Result(unittest.TestResult):
    def __init__(self, news: News, supervisor: Supervisor, names: dict[int, str], tests: list[Any]) -> None:
        super().__init__()
        self._news, self._supervisor, self._names = news, supervisor, names
        self._waiting = {id(test): test for test in tests}
        self._test: dict[str, Any] | None = None
        self._latest: dict[str, Any] | None = None
        self._start = 0.0
        self.printed = io.StringIO()
        self.state = LeftState(news.request)
        for test in tests:
            self.state.pass_over(file_of(test))

    def startTest(self, test: Any) -> None:
        name = self._names.get(id(test)) or self._news.name(test.id())
        self._waiting.pop(id(test), None)
        self.state.begin_file(file_of(test))
        self._test, self._start = {"name": name, "status": "passed", **place(test)}, time.perf_counter()
        self.printed.truncate(self.printed.seek(0))
        self._supervisor.start(name)
        self._news.tell(set_up=True)

    def stopTest(self, test: Any) -> None:
        if self._test is None:
            return
        if sys.exc_info()[0] is KeyboardInterrupt:
            worsen(self._test, {"status": "failed", "message": "it was interrupted"})
        if self._test["status"] == "failed":
            self._test["output"] = as_text(self.printed.getvalue()[-LONGEST_OUTPUT:])
        self._latest, self._test = {**self._test, "seconds": time.perf_counter() - self._start}, None
        self._supervisor.end(self._latest)

    def _add(self, test: Any, found: dict[str, Any]) -> None:
        if self._test is not None:
            return worsen(self._test, found)
        # What a class or a module does around its tests comes as "setUpClass (module.Class)".
        action, _, owner = str(test.id()).rstrip(")").partition(" (")
        if action.startswith("setUp") or id(test) in self._waiting:
            for each in list(self._waiting.values()):
                home = type(each).__module__
                if each is test or owner in (home, f"{home}.{type(each).__qualname__}"):
                    del self._waiting[id(each)]
                    self._latest = {"name": self._names[id(each)], **place(each), **found}
                    self._news.tell(test={**self._latest, "phase": "setup" if found["status"] == "failed" else "call"})
        elif found["status"] == "failed":
            self._news.tell(test={**(self._latest or {"name": test.id()}), **found, "phase": "teardown"})
        return None

    def addError(self, test: Any, err: Any) -> None:
        self._add(test, explain(err, self._news))

    addFailure = addError

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err is not None:
            self.addError(subtest, err)

    def addSkip(self, test: Any, reason: str) -> None:
        if not hasattr(test, "test_case"):  # A subtest that is skipped does not make its test so.
            self._add(test, {"status": "skipped", "message": as_text(reason)[:LONGEST_MESSAGE]})

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        self._add(test, {"status": "xfailed", "message": explain(err, self._news)["message"]})

    def addUnexpectedSuccess(self, test: Any) -> None:
        self._add(test, {"status": "failed", "message": "it is expected to fail, but passes"})


def watch_between_modules(result: Result) -> None:
    """A result hears of a test only after the setup of its module and its class, which may leave state too."""
    suites: Any = unittest.TestSuite
    tear_down = suites._handleModuleTearDown

    def tear_down_and_look(suite: Any, given: Any) -> None:
        tear_down(suite, given)
        if given is result:
            result.state.leave_file()

    suites._handleModuleTearDown = tear_down_and_look


class Program(unittest.TestProgram):
    def __init__(self) -> None:
        output = os.dup(1)
        self._news = News(take_request(), output)
        self._supervisor = Supervisor(self._news, output)
        self._news.tell(session=True)
        super().__init__(module=None, argv=["python -m unittest", *sys.argv[1:]])

    def runTests(self) -> None:
        suite, wanted = vars(self)["test"], self._news.request["tests"]
        unloaded = {id(test): explain_unloaded(test) for test in walk(suite)}
        tests = [test for test in walk(suite) if not unloaded[id(test)]]
        names = {id(test): self._news.name(test.id()) for test in tests}
        if wanted is None:
            self._news.tell_many("listed", [each for each in unloaded.values() if each])
            self._news.tell_many("listed", [{"name": names[id(test)], **place(test)} for test in tests])
        else:
            wanted = set(wanted)
            tests = [test for test in tests if names[id(test)] in wanted]
        self._news.tell(collected=True)
        if self._news.request["only_lists"]:
            return
        prune(suite, {id(test) for test in tests})
        result = Result(self._news, self._supervisor, names, tests)
        watch_between_modules(result)
        out: Any = Copier(sys.stdout, result.printed)
        err: Any = Copier(sys.stderr, result.printed)
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            suite(result)
        for report in result.state.finish():
            self._news.tell(usage=report)
        self._supervisor.stop()


if __name__ == "__main__":
    Program()
