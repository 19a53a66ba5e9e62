import pytest

from tests.github.hub import PROJECT, Hub


@pytest.fixture(scope="module")
def _module_hub(tmp_path_factory, request):
    """With the rules in the module's REPOSITORIES, if it has any."""
    rules = getattr(request.module, "REPOSITORIES", "") + '[[repositories]]\nname = "acme/*"\n'
    rules += 'private_submodules = ["acme/*y", "acme/inner.git", "acme/known", "acme/private"]\n'
    with Hub(tmp_path_factory.mktemp("hub"), rules) as hub:
        yield hub


@pytest.fixture
def hub(_module_hub):
    yield _module_hub
    _module_hub.cluster.reset()
    _module_hub.settle()
    assert _module_hub.github.mishaps == []


@pytest.fixture
def host(hub, tmp_path):
    """Puts a project on the double."""
    return lambda files=PROJECT, name=f"acme/{tmp_path.name}": hub.project(name, files)


@pytest.fixture
def agent(hub):
    return hub.cluster.start_agent("a", "--device", "cpu")


@pytest.fixture
def cluster(hub):
    return hub.cluster
