"""Writes down what a pytest does that a plain command has started. The command goes on as it would without it."""

from __future__ import annotations

import atexit
import fnmatch
import json
import os
import time
from typing import TYPE_CHECKING, Any

import pytest

from fleet_runner.observer import FOLDER
from fleet_runner.pytest_reports import Collection, Progress
from fleet_runner.suite_news import News

if TYPE_CHECKING:
    from fleet_runner.pytest_reports import Hook


def observe(pluginmanager: Any, folder: str) -> None:
    with open(os.path.join(folder, "request.json"), encoding="utf-8") as file:
        request = json.load(file)
    output = os.open(os.path.join(folder, f"{time.time_ns()}-{os.getpid()}.news"), os.O_WRONLY | os.O_CREAT)
    pluginmanager.register(Observer(News(request, output), folder), "fleet-observer")


def is_among(name: str, globs: list[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, glob.replace("[", "[[]")) for glob in globs)


class Observer:
    def __init__(self, news: News, folder: str) -> None:
        self._news = news
        self._folder = folder
        self._collection = Collection(news, tells=True)
        self._running: dict[str, Progress] = {}
        self._failed: list[str] = []
        self._is_idle = True
        self._has_workers = False
        self._names: dict[str, str] = {}
        self._has_ended_in_order = False
        atexit.register(self._tell_of_false_start, os.getpid())

    def _tell_of_false_start(self, process: int) -> None:
        """The command may ignore pytest's status."""
        if self._has_ended_in_order or os.getpid() != process:
            return
        message = "pytest could not start: a conftest.py does not import, or an argument is wrong"
        self._news.tell(session=True)
        self._news.tell(listed=[{"name": "the session", "status": "failed", "phase": "collect", "message": message}])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: Any) -> Hook:
        if self._news.request["only"] and hasattr(config.option, "numprocesses"):  # Workers would run them all.
            config.option.numprocesses, config.option.dist, config.option.tx = 0, "no", []
        outcome = yield
        self._has_ended_in_order = not outcome.excinfo
        os.environ[FOLDER] = self._folder

    def pytest_sessionstart(self, session: Any) -> None:
        config = session.config
        self._is_idle = config.option.collectonly
        if not self._is_idle:
            self._has_workers = config.pluginmanager.has_plugin("dsession")
            self._collection.pytest_sessionstart(session)
            config.pluginmanager.register(self._collection, "fleet-collection")
            self._news.tell(session=True, repeats_failures=getattr(config.option, "lf", False))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> None:
        if self._news.request["only"] and not self._is_idle:
            others = {item for item in items if not is_among(self._collection.name(item), self._news.request["only"])}
            config.hook.pytest_deselected(items=list(others))
            items[:] = [item for item in items if item not in others]

    def pytest_collection_finish(self, session: Any) -> None:
        if not self._is_idle:
            self._news.tell_many("listed", [self._collection.describe(item) for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        if not self._names:
            self._names = {nodeid: self._news.name(nodeid) for nodeid in ids}
            self._news.tell_many("listed", [{"name": name} for name in self._names.values()])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Hook:
        name = self._collection.name(item)
        self._running[item.nodeid] = Progress({"name": name})
        self._news.tell(start=name, set_up=True)
        outcome = yield
        progress = self._running.pop(item.nodeid)
        if not outcome.excinfo:
            self._end(progress)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self._has_workers and report.nodeid not in self._running:
            name = self._names.get(report.nodeid, report.nodeid)
            self._running[report.nodeid] = Progress(
                {"name": name, **self._collection.place(report.nodeid, report.location)}
            )
        if report.nodeid in self._running:
            self._running[report.nodeid].add(report, self._news)

    def _end(self, progress: Progress) -> None:
        test = progress.result()
        self._news.tell(test=test)
        if test["status"] == "failed":
            self._failed.append(test["name"])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: Any) -> Hook:
        for progress in self._running.values():
            self._end(progress)
        # The command may have installed the snapshot itself.
        self._news.refuse_installed_copies(allows_equal=True)
        # What follows in the command is to run, though a test under a quarantine has failed.
        codes, request = pytest.ExitCode, self._news.request
        is_excused = self._failed and all(is_among(name, request["quarantined"]) for name in self._failed)
        if session.exitstatus == codes.TESTS_FAILED and is_excused and not self._collection.has_error:
            session.exitstatus = codes.OK
        if session.exitstatus == codes.NO_TESTS_COLLECTED and request["only"]:
            session.exitstatus = codes.OK
        yield
