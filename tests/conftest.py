import os

import pytest

from tests.support.configs import CPU_ONLY
from tests.support.programs import Cluster, Fleetctl, clean_environment, write_files
from tests.support.repository import Repository


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """Shared between tests, as a user's is between runs."""
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="session")
def fleetctl(home):
    return Fleetctl(clean_environment(home))


@pytest.fixture(scope="module")
def _module_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(_module_cluster):
    """A coordinator with no agent enrolled and no run under way."""
    yield _module_cluster
    _module_cluster.reset()


@pytest.fixture
def project(tmp_path):
    """Writes files, given by path, into the test's project, and returns its folder."""
    return lambda files: write_files(tmp_path / "project", files)


@pytest.fixture
def run(fleetctl, project):
    """Runs entries of a config on the CPU, given the text of their ops.py."""

    def run(ops, *entries, **options):
        folder = project({"fleet.toml": CPU_ONLY + "".join(entries), "ops.py": ops})
        return fleetctl("run", folder, "--json", **options)

    return run


@pytest.fixture
def current_torch():
    """The environment of a run with a recent PyTorch, and Triton."""
    if not (python := os.environ.get("FLEET_TEST_TORCH_PYTHON")):
        pytest.skip("FLEET_TEST_TORCH_PYTHON is not set")
    return {"FLEET_PYTHON": python}


@pytest.fixture
def play(cluster):
    """Enrols agents that the test plays itself."""
    from tests.support.played_agent import PlayedAgent  # GPU hosts need not have the schema libraries.

    played = []
    yield lambda *arguments, **more: played.append(PlayedAgent(cluster, *arguments, **more)) or played[-1]
    for agent in played:
        agent.post("leave")


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "repository")
