import pytest

from tests.support.programs import Cluster, Fleetctl, clean_environment, write_files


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
