"""Runs installed programs as their users would, and holds deployment files to those programs."""

import os
import re
import shutil
import subprocess

import pytest

from tests.support.programs import BIN, PATIENCE, REPOSITORY

DEPLOY = REPOSITORY / "deploy"
PROGRAMS = ["fleet-coordinator", "fleet-agent", "fleetctl"]
NOBODY = 65534


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)


def output_of(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def needs(*tools):
    return pytest.mark.skipif(not all(map(shutil.which, tools)), reason=f"needs {', '.join(tools)}")


def as_user(prefix, home, *command):
    """Not as root, with nothing of this environment, and with the checkout and its build out of sight."""
    hidden = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", BIN.parent, "--tmpfs", REPOSITORY]
    if (reports := BIN.parent / "reports").exists():  # A sanitizer does not start without its folder.
        hidden += ["--perms", "755", "--dir", BIN.parent, "--bind", reports, reports]
    hidden += ["--chdir", home]
    if os.geteuid() == 0:
        os.chown(home, NOBODY, NOBODY)
        hidden += ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    return [*hidden, "env", "-i", f"HOME={home}", f"PATH={prefix}/bin:/usr/bin:/bin", *command]


def assert_understood(command, variables=()):
    """The program knows the command's subcommand and flags, and the variables that look like its own."""
    program, *arguments = command
    usage = output_of(BIN / program, "--help")
    for argument in arguments:
        if argument.startswith("-"):
            assert re.search(rf"^  {argument.partition('=')[0]}\s", usage, re.MULTILINE), (program, argument)
    if arguments and not arguments[0].startswith("-"):
        assert f"\n  {arguments[0]} " in usage, (program, arguments[0])
    # Those that have no flag are not in the help.
    known = {*re.findall(r"FLEET_\w+", usage), "FLEET_HOME"}
    known |= {"FLEET_ADMIN_TOKEN"} if program == "fleet-coordinator" else {"FLEET_PYTHON", "FLEET_HOST"}
    assert {name for name in variables if name.startswith("FLEET_")} <= known, program
