"""Makes the user's own pytest list its tests, or run some of them, and tell the agent of each as it goes.

The request comes on stdin, and each piece of news is a marked line among the output. This runs in the user's
interpreter, so it imports nothing but pytest.
"""

from __future__ import annotations

import collections
import contextlib
import ctypes
import faulthandler
import hashlib
import json
import os
import sys
from collections.abc import Generator
from typing import Any

import pytest

Hook = Generator[None, Any, None]

LONGEST_NAME = 400
BEST_TO_WORST = ["passed", "flaky", "xfailed", "skipped", "failed"]
# After these, every CUDA call in the process fails: an illegal address, a device's assert, a launch that failed.
STICKY_CUDA_ERRORS = {700, 702, 709, 710, 714, 715, 716, 717, 718, 719}


def pytest_addhooks(pluginmanager: Any) -> None:
    """This comes before pytest captures the streams."""
    plugins = os.environ.get("PYTEST_PLUGINS", "").split(",")
    if __name__ not in plugins:
        return
    # A pytest that a test starts is the test's own.
    os.environ["PYTEST_PLUGINS"] = ",".join(name for name in plugins if name != __name__)
    request = json.loads(os.pread(0, os.fstat(0).st_size, 0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    pluginmanager.register(Reporter(request), "fleet-reporter")


def find_sticky_error() -> int:
    """Also waits for the test's kernels, so that a fault of theirs does not fall on the next test."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
        code = int(driver.cuCtxSynchronize())
    except (OSError, AttributeError):
        return 0
    return code if code in STICKY_CUDA_ERRORS else 0


def as_text(text: object) -> str:
    return str(text).encode(errors="backslashreplace").decode()


def explain(report: Any) -> dict[str, Any]:
    if hasattr(report, "wasxfail") and report.skipped:
        reason = as_text(report.wasxfail)[:1000]
        return {"status": "skipped" if "[NOTRUN]" in reason else "xfailed", "message": reason}
    if report.skipped:
        reason = as_text(report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr)
        return {"status": "skipped", "message": reason.replace("Skipped: ", "", 1)[:1000]}
    if report.passed:
        return {"status": "passed"}
    trace = as_text(report.longreprtext)
    errors = [line[1:].strip() for line in trace.splitlines() if line.startswith("E ")]
    crash = getattr(report.longrepr, "reprcrash", None)
    message = as_text(crash.message) if crash else (errors or trace.splitlines() or [""])[-1]
    return {
        # pytest-rerunfailures reports each try but the last as a rerun.
        "status": "flaky" if report.outcome == "rerun" else "failed",
        "phase": report.when if report.when in ("collect", "setup", "teardown") else "call",
        "message": message[:1000],
        "trace": trace[-3000:],
    }


class Reporter:
    def __init__(self, request: dict[str, Any]) -> None:
        self._request = request
        self._is_listing = request["tests"] is None
        self._output = os.dup(1)
        self._names: dict[Any, str] = {}
        self._test: dict[str, Any] | None = None
        self._has_collection_error = False
        self._failed_reports = 0
        self._was_called = False

    def _tell(self, **news: object) -> None:
        line = f"{self._request['mark']}{json.dumps(news)}\n".encode()
        while line:
            line = line[os.write(self._output, line) :]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: Any) -> Hook:
        self._root = config.rootpath
        if hasattr(config.option, "numprocesses"):  # The fleet does what pytest-xdist would.
            config.option.numprocesses, config.option.dist, config.option.tx = 0, "no", []
        if self._is_listing:
            # Plugins such as pytest-cov then judge nothing.
            config.option.collectonly = config.known_args_namespace.collectonly = True
        if getattr(config.option, "basetemp", None):  # pytest empties it, under the feet of other parts.
            config.option.basetemp = f"{os.path.normpath(config.option.basetemp)}-{self._request['mark']}"
        yield

    def pytest_collectreport(self, report: Any) -> None:
        self._has_collection_error |= report.failed
        if self._is_listing and not report.passed:
            place = {"path": as_text(self._root / report.fspath), "line": 1}
            self._tell(test={"name": as_text(report.nodeid) or "the session", "location": place, **explain(report)})

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Hook:
        # Named before any plugin shuffles them, and chosen after the user's options and hooks have had their say.
        uses: collections.Counter[str] = collections.Counter()
        for item in items:
            self._name(item, uses)
        yield
        for item in items:
            if item not in self._names:
                self._name(item, uses)
        if not self._is_listing:
            wanted = set(self._request["tests"])
            items[:] = [item for item in items if self._names[item] in wanted]

    def _name(self, item: Any, uses: collections.Counter[str]) -> None:
        name = as_text(item.nodeid).replace("\0", "\\x00")
        if len(name) > LONGEST_NAME:
            name = f"{name[:LONGEST_NAME]}...{hashlib.sha256(name.encode()).hexdigest()[:12]}"
        uses[name] += 1
        self._names[item] = name if uses[name] == 1 else f"{name} ({uses[name]})"

    def _place(self, item: Any) -> dict[str, Any]:
        path, line, _ = item.location
        return {"path": as_text(os.path.normpath(self._root / path)), "line": (line or 0) + 1}

    def pytest_collection_finish(self, session: Any) -> None:
        self._tell(collected=True)
        for item in session.items if self._is_listing else ():
            self._tell(test={"name": self._names.get(item, item.nodeid), "location": self._place(item)})

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Hook:
        name = self._names.get(item, item.nodeid)
        self._test = test = {"name": name, "status": "passed", "seconds": 0.0, "location": self._place(item)}
        self._was_called = False
        self._tell(start=name)
        timeout = self._request["timeout"]
        faulthandler.dump_traceback_later(timeout - min(timeout / 5, 1), file=self._output)
        outcome = yield
        faulthandler.cancel_dump_traceback_later()
        self._test = None
        if outcome.excinfo:
            return  # It has ended the session, and the agent holds that against it.
        if test["status"] == "passed" and not self._was_called:
            test.update(status="skipped", message="pytest did not call it")
        code = find_sticky_error()
        if code and test["status"] != "failed":
            test.update(status="failed", phase="call", message=f"it left its CUDA context unusable, with error {code}")
        self._refuse_installed_copies()
        self._tell(test=test)
        if code:
            with contextlib.suppress(OSError, ValueError):
                sys.stdout.flush()
            os._exit(0)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self._test is None:
            return
        if report.when == "setup":
            self._tell(set_up=True)
        self._was_called |= report.when == "call"
        self._failed_reports += report.failed
        self._test["seconds"] += report.duration
        found = explain(report)
        # A subtest that is skipped does not make its test so.
        is_aside = hasattr(report, "context") and found["status"] != "failed"
        if report.when == "teardown" and report.failed and self._test["status"] == "failed":
            self._test.update(phase="teardown", message=f"{found['message']}\nand before: {self._test['message']}")
        elif not is_aside and BEST_TO_WORST.index(found["status"]) > BEST_TO_WORST.index(self._test["status"]):
            self._test.update(found)

    def _refuse_installed_copies(self) -> None:
        """An installed copy of one of the snapshot's packages would hide the change under test."""
        packages = self._request["packages"]
        for name in [name for name in packages if name in sys.modules]:
            folder, origin = packages.pop(name), getattr(sys.modules[name], "__file__", None)
            is_installed = origin and not os.path.realpath(origin).startswith(self._request["root"] + os.sep)
            if is_installed and name not in getattr(sys, "stdlib_module_names", ()):
                cure = "set project.python_path, or external = true"
                self._tell(
                    error=as_text(f"'{name}' was imported from {origin}, not from the snapshot's {folder}; {cure}")
                )

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: Any) -> Hook:
        """Takes back a status that the agent has been told the cause of, so that any other stands out."""
        codes = pytest.ExitCode
        is_of_tests = session.exitstatus == codes.TESTS_FAILED and 0 < session.testsfailed <= self._failed_reports
        is_of_listing = self._is_listing and self._has_collection_error
        if is_of_tests or is_of_listing or session.exitstatus == codes.NO_TESTS_COLLECTED:
            session.exitstatus = codes.OK
        yield
