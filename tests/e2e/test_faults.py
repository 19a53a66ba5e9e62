"""With no tolerance given, every kind of fault is caught, and no sound twin fails."""

import os

from tests.e2e.faults import catalogue
from tests.support.configs import CPU_ONLY
from tests.support.programs import REPOSITORY

SEEDS = int(os.environ.get("FLEET_FAULT_SEEDS", "5"))


def test_every_fault_is_caught_and_no_twin_fails(fleetctl, project):
    folder = catalogue.write_project(project, REPOSITORY / "tests/e2e/faults/ops.py", CPU_ONLY, seeds=SEEDS)
    cells = fleetctl.finish(fleetctl.start("run", folder, "--json"), patience=900).json["cells"]
    assert len(cells) >= 2 * SEEDS * len(catalogue.FAULTS)
    assert catalogue.find_wrong_verdicts(cells) == []
