"""Turns pytest's collection and reports into news. It imports nothing else of the user's but pytest."""

from __future__ import annotations

import inspect
import os
from typing import TYPE_CHECKING, Any

import pytest

from fleet_runner.suite_news import LONGEST_MESSAGE, LONGEST_OUTPUT, LONGEST_TRACE, News, as_text, worsen

if TYPE_CHECKING:
    from collections.abc import Generator

    Hook = Generator[None, Any, None]

LINES_OF_A_FRAME = 12
LAST_LINES_OF_AN_ERROR = 4


def find_trace(report: Any, news: News) -> str:
    """One that is too long keeps the project's own frames, and the error."""
    trace = as_text(report.longreprtext)
    frames = getattr(getattr(report.longrepr, "reprtraceback", None), "reprentries", [])
    if len(trace) <= LONGEST_TRACE or not frames or not all(hasattr(each, "reprfileloc") for each in frames):
        return trace[-LONGEST_TRACE:]
    kept = []
    for frame in frames:
        place = frame.reprfileloc
        if frame is frames[-1] or (place and news.is_own(str(place.path))):
            errors = [line for line in frame.lines if line.startswith("E ")]
            source = [line for line in frame.lines if not line.startswith("E ")][-LINES_OF_A_FRAME:]
            # A build's error says at its end why it stopped.
            del errors[LINES_OF_A_FRAME:-LAST_LINES_OF_AN_ERROR]
            kept.append([*source, *errors, f"{place.path}:{place.lineno}: " if place else ""])
    if len(kept) > 6:
        kept[3:-3] = [["..."]]
    share = LONGEST_TRACE // len(kept) - 2
    return as_text("\n\n".join("\n".join(line[:200] for line in lines)[-share:] for lines in kept))


def explain(report: Any, news: News) -> dict[str, Any]:
    if report.passed:
        return {"status": "passed"}
    if report.skipped and hasattr(report, "wasxfail"):
        reason = as_text(report.wasxfail)[:LONGEST_MESSAGE]
        return {"status": "skipped" if "[NOTRUN]" in reason else "xfailed", "message": reason}
    if report.skipped:
        reason = as_text(report.longrepr[2] if isinstance(report.longrepr, (tuple, list)) else report.longrepr)
        return {"status": "skipped", "message": reason.replace("Skipped: ", "", 1)[:LONGEST_MESSAGE]}
    lines = as_text(report.longreprtext).splitlines()
    errors = [line[1:].strip() for line in lines if line.startswith("E ")]
    crash = getattr(report.longrepr, "reprcrash", None)
    return {
        # pytest-rerunfailures reports each try but the last as a rerun.
        "status": "flaky" if report.outcome == "rerun" else "failed",
        "phase": report.when if report.when in ("collect", "setup", "teardown") else "call",
        "message": (as_text(crash.message) if crash else (errors or lines or [""])[-1])[:LONGEST_MESSAGE],
        "trace": find_trace(report, news),
        "output": as_text("".join(text.rstrip("\n") + "\n" for _, text in report.sections))[-LONGEST_OUTPUT:],
    }


class Progress:
    """One test's result, so far."""

    def __init__(self, test: dict[str, Any]) -> None:
        self._test = {**test, "status": "passed", "seconds": 0.0}
        self._was_called = False

    def add(self, report: Any, news: News) -> None:
        self._was_called |= report.when == "call"
        self._test["seconds"] += report.duration
        found = explain(report, news)
        if report.when == "teardown" and report.failed and self._test["status"] == "failed":
            self._test.update(phase="teardown", message=f"{found['message']}\nand before: {self._test['message']}")
        # A subtest that is skipped does not make its test so.
        elif found["status"] == "failed" or not hasattr(report, "context"):
            worsen(self._test, found)

    def result(self) -> dict[str, Any]:
        if self._test["status"] == "passed" and not self._was_called:
            self._test.update(status="skipped", message="pytest did not call it")
        return self._test


class Collection:
    """Names a session's tests, and tells what became of each before any has run."""

    def __init__(self, news: News, tells: bool) -> None:
        self._news = news
        self._tells = tells
        self._names: dict[Any, str] = {}
        self._asked_away: set[Any] = set()
        self._paths: dict[str, str] = {}
        self.root = ""
        self.has_error = False

    def name(self, item: Any) -> str:
        if item not in self._names:
            self._names[item] = self._news.name(item.nodeid)
        return self._names[item]

    def place(self, nodeid: str, location: tuple[str, int | None, str]) -> dict[str, Any]:
        """A test may be defined in another file than the one that it is collected from."""
        path, line, _ = location
        return {"file": self._path(nodeid.partition("::")[0]), "location": self._line(path, (line or 0) + 1)}

    def describe(self, item: Any) -> dict[str, Any]:
        return {"name": self.name(item), **self.place(item.nodeid, item.location)}

    def _path(self, path: str) -> str:
        if path not in self._paths:
            self._paths[path] = as_text(os.path.normpath(os.path.join(self.root, path)))
        return self._paths[path]

    def _line(self, path: str, line: int) -> dict[str, Any]:
        return {"path": self._path(path), "line": line}

    def pytest_sessionstart(self, session: Any) -> None:
        self.root = str(session.config.rootdir)

    def pytest_collectreport(self, report: Any) -> None:
        self.has_error |= report.failed
        if self._tells and not report.passed:
            name, place = as_text(report.nodeid) or "the session", self.place(report.nodeid, (report.fspath, 0, ""))
            self._news.tell(listed=[{"name": name, **place, **explain(report, self._news), "phase": "collect"}])

    def pytest_deselected(self, items: list[Any]) -> None:
        frame = inspect.currentframe()
        while frame and not frame.f_code.co_name.endswith("modifyitems"):
            frame = frame.f_back
        # What the project's own hook takes away, nobody has asked for, and it may depend on the machine.
        if not frame or not self._news.is_own(frame.f_code.co_filename):
            self._asked_away.update(items)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Hook:
        # Named before any plugin shuffles them.
        found = {self.name(item): item for item in items}
        yield
        kept = {item.nodeid for item in items}
        gone = [item for item in found.values() if item.nodeid not in kept] if self._tells else []
        removed = {"status": "skipped", "message": "a hook took it out of the collection"}
        self._news.tell_many("deselected", [self.describe(item) for item in gone if item in self._asked_away])
        self._news.tell_many(
            "listed", [{**self.describe(item), **removed} for item in gone if item not in self._asked_away]
        )
