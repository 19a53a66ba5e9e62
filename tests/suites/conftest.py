import pytest

from tests.support.configs import CPU_ONLY


@pytest.fixture
def run(fleetctl, project):
    def run(config, files, *flags):
        return fleetctl("run", project({"fleet.toml": CPU_ONLY + config, **files}), "--json", *flags)

    return run
