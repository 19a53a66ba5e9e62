"""Makes the user's own pytest list its tests, or run all or some of them, for an agent that follows its output."""

from __future__ import annotations

import atexit
import gc
import os
from typing import TYPE_CHECKING, Any

import pytest

from fleet_runner.pytest_reports import Collection, Progress
from fleet_runner.pytest_usage import UsageReporter, leave_out_reused
from fleet_runner.suite_news import News, Supervisor, take_request

if TYPE_CHECKING:
    from fleet_runner.pytest_reports import Hook


def pytest_addhooks(pluginmanager: Any) -> None:
    """This comes before pytest captures the streams."""
    plugins = os.environ.get("PYTEST_PLUGINS", "").split(",")
    if __name__ not in plugins:
        return
    # A pytest that a test starts is the test's own.
    os.environ["PYTEST_PLUGINS"] = ",".join(name for name in plugins if name != __name__)
    atexit.register(gc.freeze)  # Or Python would search all tests for garbage as it ends.
    request, output = take_request(), os.dup(1)
    news = News(request, output)
    pluginmanager.register(UsageReporter(news), "fleet-usage")
    collection = Collection(news, tells=request["tests"] is None)
    pluginmanager.register(collection, "fleet-collection")
    pluginmanager.register(Driver(news, collection, Supervisor(news, output)), "fleet-driver")


class Driver:
    def __init__(self, news: News, collection: Collection, supervisor: Supervisor) -> None:
        self._news = news
        self._collection = collection
        self._supervisor = supervisor
        self._wanted: list[str] | None = news.request["tests"]
        self._progress: Progress | None = None
        self._failed_reports = 0

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: Any) -> Hook:
        self._news.tell(session=True)
        if hasattr(config.option, "numprocesses"):  # The fleet does what pytest-xdist would.
            config.option.numprocesses, config.option.dist, config.option.tx = 0, "no", []
        if self._news.request["only_lists"]:
            # Plugins such as pytest-cov then judge nothing.
            config.option.collectonly = config.known_args_namespace.collectonly = True
        if getattr(config.option, "basetemp", None):  # pytest empties it, under the feet of other parts.
            config.option.basetemp = f"{os.path.normpath(config.option.basetemp)}-{self._news.request['mark']}"
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Hook:
        yield
        # Chosen after the user's options and hooks have had their say.
        if self._wanted is not None:
            wanted = set(self._wanted)
            items[:] = [item for item in items if self._collection.name(item) in wanted]
        else:
            leave_out_reused(items, self._collection, self._news)

    def pytest_collection_finish(self, session: Any) -> None:
        if self._wanted is None:
            self._news.tell_many("listed", [self._collection.describe(item) for item in session.items])
        self._news.tell(collected=True)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Hook:
        name = self._collection.name(item)
        self._progress = progress = Progress(
            {"name": name} if self._wanted is None else self._collection.describe(item)
        )
        self._supervisor.start(name)
        outcome = yield
        self._progress = None
        if not outcome.excinfo:  # Otherwise it has ended the session, and the agent holds that against it.
            self._supervisor.end(progress.result())

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self._progress is None:
            return
        if report.when == "setup":
            self._news.tell(set_up=True)
        self._failed_reports += report.failed
        self._progress.add(report, self._news)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: Any) -> Hook:
        """Takes back a status that the agent has been told the cause of, so that any other stands out."""
        self._supervisor.stop()
        codes = pytest.ExitCode
        is_of_tests = session.exitstatus == codes.TESTS_FAILED and 0 < session.testsfailed <= self._failed_reports
        is_of_listing = self._wanted is None and self._collection.has_error
        if is_of_tests or is_of_listing or session.exitstatus == codes.NO_TESTS_COLLECTED:
            session.exitstatus = codes.OK
        yield
