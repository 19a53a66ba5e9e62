"""Tells the agent what a pytest session has used and compiled, and leaves out the tests whose verdicts are reused."""

from __future__ import annotations

import inspect
import itertools
import os
import sys
from typing import TYPE_CHECKING, Any

import pytest

from fleet_runner.compiling import Compiling
from fleet_runner.left_state import LeftState
from fleet_runner.pytest_reports import Collection
from fleet_runner.suite_news import News
from fleet_runner.usage import Usage
from fleet_runner.usage_leftovers import Test

if TYPE_CHECKING:
    from fleet_runner.pytest_reports import Hook


class UsageReporter:
    def __init__(self, news: News) -> None:
        self._news = news
        self._compiling = Compiling(news.request["root"])
        self._usage = Usage(news.request["root"])
        self._state = LeftState(news.request)
        self._fixtures_of_all: set[str] | None = None
        self._collected: list[str] = []
        self._path: Any = None

    def pytest_collectstart(self, collector: Any) -> None:
        if isinstance(collector, pytest.Module) and not (file := str(_path_of(collector))).endswith("__init__.py"):
            self._state.pass_over(file)

    def pytest_itemcollected(self, item: Any) -> None:
        names = set(getattr(item, "fixturenames", ()))
        self._fixtures_of_all = names if self._fixtures_of_all is None else self._fixtures_of_all & names

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self) -> None:
        """What was compiled so far is told before the start-up ends, so that it does not count as both."""
        for report in self._compiling.reports():
            self._news.tell(usage=report)
        self._collected = self._usage.loaded_modules()

    def pytest_runtest_setup(self, item: Any) -> None:
        path = _path_of(item)
        if path is not self._path:
            self._path = path
            self._compiling.unit = os.path.relpath(path, self._news.request["root"])
        self._state.begin_file(str(path))
        self._usage.begin_test(Test(str(path), lambda: (str(item.reportinfo()[0]), (item.reportinfo()[1] or 0) + 1)))

    def pytest_runtest_logfinish(self) -> None:
        self._usage.end_test()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Hook:
        is_shared = fixturedef.scope != "function"
        if is_shared:
            self._usage.leftovers.enter_fixture(fixturedef.scope)
        if fixturedef.scope in ("session", "package"):
            with self._state.setting_up(serves_all=fixturedef.argname in (self._fixtures_of_all or ())):
                yield
                file = getattr(getattr(inspect.unwrap(fixturedef.func), "__code__", None), "co_filename", "")
                value = (fixturedef.cached_result or [None])[0]
                fixturedef.addfinalizer(self._state.add_fixture(fixturedef.argname, file, value))
        else:
            yield
        if is_shared:
            self._usage.leftovers.enter_fixture("function")

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        """Before the plugins write their files."""
        self._usage.end_session()
        for report in self._state.finish():
            self._news.tell(usage=report)

    def pytest_unconfigure(self, config: Any) -> None:
        compiled, usage = self._compiling.reports(), self._usage
        for plugin in config.pluginmanager.get_plugins():
            module = plugin if inspect.ismodule(plugin) else sys.modules.get(type(plugin).__module__)
            usage.add_root(getattr(module, "__file__", None))
        late = [{"late_modules": [path]} for path in set(usage.loaded_modules()).difference(self._collected)]
        last = {"ended_sessions": 1, "has_files_in_common": usage.leftovers.has_files_in_common}
        for report in itertools.chain(compiled, usage.reports(), late, [last]):
            self._news.tell(usage=report)


def _path_of(node: Any) -> Any:
    return getattr(node, "path", None) or node.fspath


def leave_out_reused(items: list[Any], collection: Collection, news: News) -> None:
    """Tests that go together are left out only if the earlier run had each of them."""
    reusable, together = set(news.request["reusable"]), news.request["together"]

    def group_of(item: Any) -> str:
        return {"test": item.nodeid, "file": item.nodeid.partition("::")[0], "suite": ""}[together]

    if not reusable:
        return
    needed = {group_of(item) for item in items if collection.name(item) not in reusable}
    news.tell_many("reused", [collection.describe(item) for item in items if group_of(item) not in needed])
    items[:] = [item for item in items if group_of(item) in needed]
