"""The entry point by which any pytest or tox that a plain command starts finds the observer of its tests.

It may be loaded into any interpreter, so it imports nothing until it is asked to.
"""

from __future__ import annotations

import os
from typing import Any

FOLDER = "FLEET_TEST_NEWS"


def pytest_addhooks(pluginmanager: Any) -> None:
    # A pytest that a test starts is the test's own, and pytest-xdist's workers report to their controller.
    folder = os.environ.pop(FOLDER, None)
    if folder:
        from fleet_runner.pytest_observer import observe

        observe(pluginmanager, folder)


def pass_on(variables: Any) -> None:
    """tox keeps the project's own search path from its tests, and so does this."""
    if FOLDER in os.environ:
        own = os.path.dirname(os.path.dirname(__file__))
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [variables.get("PYTHONPATH"), own]))
        variables[FOLDER] = os.environ[FOLDER]


def tox_before_run_commands(tox_env: Any) -> None:
    pass_on(tox_env.environment_variables)


def tox_runtest_pre(venv: Any) -> None:
    pass_on(venv.envconfig.setenv)


# As pluggy's decorator would mark them. The first is tox 4's and the second tox 3's.
for hook in (tox_before_run_commands, tox_runtest_pre):
    vars(hook)["tox_impl"] = {"optionalhook": True}
