"""Runs a file of web/tests in Chromium."""

import os
import shutil
import subprocess

from tests.support.programs import BIN, REPOSITORY


def run_in_browser(spec, cluster, **values):
    """The spec finds each value in a variable of that name, in upper case. Returns what it printed."""
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert chromium, "put chromium on PATH, or name it in CHROMIUM"
    values |= {"chromium": chromium, "fleetctl": BIN / "fleetctl", "scratch": cluster.folder}
    environment = cluster.fleetctl.environment | {name.upper(): str(value) for name, value in values.items()}
    command = ["node_modules/.bin/playwright", "test", f"tests/{spec}.spec.ts"]
    done = subprocess.run(command, cwd=REPOSITORY / "web", env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
