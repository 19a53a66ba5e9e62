"""Suites on a real GPU. FLEET_TEST_SUITES may name folders of others' pytest suites, separated by colons."""

import os
import subprocess
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

from tests.support.configs import suite

OTHERS = [Path(each) for each in os.environ.get("FLEET_TEST_SUITES", "").split(":") if each]
POISONS = """
    import torch
    def test_poisons(): torch.zeros(1, device="cuda")[torch.tensor([9], device="cuda")]
    def test_next(): assert torch.ones(1, device="cuda").item() == 1
"""


def test_a_device_assert_costs_one_test(fleetctl, project):
    outcome = fleetctl("run", project({"fleet.toml": suite("unit", parts=1), "test_a.py": POISONS}), "--json")
    assert outcome.test_statuses() == {"test_poisons": "failed", "test_next": "passed"}, outcome


def status_in(case):
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    skip = case.find("skipped")
    return "passed" if skip is None else "xfailed" if skip.get("type") == "pytest.xfail" else "skipped"


@pytest.mark.parametrize("folder", OTHERS, ids=str)
def test_a_suite_ends_as_it_does_when_run_directly(fleetctl, folder, tmp_path):
    """Each folder needs a config, which `fleetctl init` writes. A KernelFoundry task must have been built."""
    task = ["task.py", "-m", "not performance"] if (folder / "task.py").exists() else []
    python = os.environ.get("FLEET_PYTHON", sys.executable)
    subprocess.run([python, "-m", "pytest", *task, f"--junitxml={tmp_path}/direct.xml"], cwd=folder)
    direct = [(case.get("name"), status_in(case)) for case in ET.parse(tmp_path / "direct.xml").iter("testcase")]
    outcome = fleetctl.finish(fleetctl.start("run", folder, "--json", env={"FLEET_PYTHON": python}), patience=900)
    ours = [(test["name"].rpartition("::")[2], test["status"]) for test in outcome.cell()["tests"]]
    assert sorted(ours) == sorted(direct) != []
