"""Environments that a config declares, from a real index and a real registry on loopback."""

import shutil
import subprocess
import sys

import pytest

from tests.support.configs import CPU_ONLY, op, suite, timed_op, toml_value
from tests.support.programs import wait_for, write_files
from tests.support.registries import PackageIndex, Registry, make_root

OPS = "import factor\ndef double(x): return factor.VALUE * x\ndef reference(x): return x + x\n"
IS_TWO = ["python3", "-c", "import factor; assert factor.VALUE == 2"]
needs_uv = pytest.mark.skipif(not shutil.which("uv"), reason="uv is not installed")


@pytest.fixture
def index(tmp_path_factory):
    index = PackageIndex(tmp_path_factory.mktemp("index"))
    index.publish("factor", "1.0", "VALUE = 2", needs=["numpy; extra == 'never'"])
    index.publish("factor", "2.0", "VALUE = 3")
    yield index
    index.stop()


@pytest.fixture
def registry(tmp_path_factory):
    registry = Registry(tmp_path_factory.mktemp("registry"))
    yield registry
    registry.stop()


def environment(name, index=None, **keys):
    if index:
        keys["variables"] = {"PIP_INDEX_URL": index.url, "UV_HTTP_RETRIES": 0} | keys.get("variables", {})
    return f"[environments.{name}]\n" + "".join(f"{key} = {toml_value(value)}\n" for key, value in keys.items())


def logs_of(fleetctl, outcome):
    return fleetctl("logs", outcome.json["id"]).out


@needs_uv
def test_a_list_is_an_axis_and_each_environment_is_made_once_for_its_content(fleetctl, project, index):
    by_hand = "python3 -m venv --without-pip $FLEET_ENV && uv pip install -r new.txt --python $FLEET_ENV"
    config = environment("old", index, requirements="old.txt", system_packages=True)
    config += environment("new", index, packages="factor==2.0", system_packages=True)
    config += environment("by_hand", index, setup=by_hand) + CPU_ONLY + op("double", environment=["old", "new"])
    config += suite("unit", "pytest", environment="old") + suite("plain", IS_TWO, environment=["*", "!new"])
    config += suite("writes", "touch $FLEET_ENV/mine", environment="old")
    files = {"old.txt": b"\xef\xbb\xbf-r more/pins.txt\r\n", "more/pins.txt": "factor==1.0", "new.txt": "factor==2.0"}
    files |= {"test_it.py": "import factor\ndef test_it(): assert factor.VALUE == 2"}
    folder = project(files | {"fleet.toml": config, "ops.py": OPS})
    first = fleetctl("run", folder, "--json")
    assert {(cell["op"], cell["environment"], cell["status"]) for cell in first.json["cells"]} == {
        ("double@old", "old", "passed"),
        ("double@new", "new", "failed"),
        ("unit", "old", "passed"),
        ("plain@old", "old", "passed"),
        ("plain@by_hand", "by_hand", "failed"),
        ("writes", "old", "failed"),
    }, first
    assert "AssertionError" in first.cell("plain@by_hand")["tests"][0]["trace"]
    assert logs_of(fleetctl, first).count("making it") == 3

    index.requests.clear()
    project({"ops.py": OPS + "# Changed.\n"})
    second = fleetctl("run", folder, "--json", "--op=doub*", "--environment=!new")
    assert (second.statuses, index.requests) == ({"double@old": "passed"}, [])
    project({"more/pins.txt": "factor==2.0"})
    assert fleetctl("run", folder, "--json", "--op=double@old").statuses == {"double@old": "failed"}


@needs_uv
def test_a_change_of_version_is_compared_with_the_bases_own_environment(fleetctl, repository, index):
    config = environment("default", index, requirements="pins.txt", system_packages=True)
    config += '[policies]\nfail_on = "new"\n' + CPU_ONLY + timed_op("double") + suite("plain", IS_TWO)
    repository.commit({"fleet.toml": config, "ops.py": OPS, "pins.txt": "factor==1.0"})
    repository.write({"pins.txt": "factor==2.0"})
    broken = fleetctl("run", repository.folder, "--base=HEAD", "--json")
    assert [(cell["status"], cell["fails_at_base"]) for cell in broken.json["cells"]] == [("failed", False)] * 2
    index.publish(
        "factor",
        "3.0",
        "import time\nclass Two(int):\n  def __mul__(_, x): return time.sleep(0.02) or 2 * x\nVALUE = Two(2)",
    )
    repository.write({"pins.txt": "factor==3.0"})
    slower = fleetctl("run", repository.folder, "--base=HEAD", "--json", "--op=double")
    assert slower.cell()["benchmarks"][0]["verdict"] == "slower", slower


@needs_uv
def test_a_wrong_lock_fails_and_a_registry_that_is_down_is_an_error(fleetctl, project, index):
    pyproject = '[project]\nname = "mine"\nversion = "1"\nrequires-python = ">=3.9"\n'
    pyproject += (
        f'optional-dependencies.test = ["factor=={{}}"]\n[[tool.uv.index]]\nurl = "{index.url}"\ndefault = true\n'
    )
    config = environment("default", pyproject="pyproject.toml", extras="test") + CPU_ONLY + suite("plain", IS_TWO)
    folder = project({"fleet.toml": config, "pyproject.toml": pyproject.format("1.0")})
    assert fleetctl("run", folder).code == 0
    subprocess.run(["uv", "lock", "--no-cache", "--no-python-downloads"], cwd=folder, check=True, capture_output=True)
    assert fleetctl("run", folder).code == 0
    project({"pyproject.toml": pyproject.format("2.0")})
    outdated = fleetctl("run", folder, "--json").cell()
    assert (outdated["status"], outdated["attempts"]) == ("failed", 1)
    assert "needs to be updated" in outdated["failure"]["trace"]

    project({"fleet.toml": environment("default", index, packages="factor==9") + CPU_ONLY + suite("plain", IS_TWO)})
    assert fleetctl("run", folder, "--json").statuses == {"plain": "failed"}
    index.is_down = True
    project({"fleet.toml": environment("default", index, packages="factor<2") + CPU_ONLY + suite("plain", IS_TWO)})
    down = fleetctl("run", folder, "--json").cell()
    assert (down["status"], down["attempts"]) == ("error", 3), down
    index.is_down = False
    assert fleetctl("rerun").code == 0


@needs_uv
def test_what_packaging_names_is_part_of_an_environment_and_the_project_itself_never_is(fleetctl, project, index):
    index.publish("mine", "1.0", "")
    index.publish("plugin", "1.0", "", needs=["mine"])
    pyproject = '[project]\nname = "mine"\nversion = "1"\nreadme = "README.md"\ndependencies = ["plugin", "factor"]\n'
    pyproject += '[tool.uv]\nfind-links = ["wheels"]\n'
    config = environment("default", index, pyproject="pyproject.toml") + CPU_ONLY + suite("plain", IS_TWO)
    files = {"fleet.toml": config + suite("own", "! python3 -c 'import mine'"), "pyproject.toml": pyproject}
    seen = []
    for value, readme in ((2, "one"), (2, "two"), (3, "two")):
        index.publish("factor", "5.0", f"VALUE = {value}")
        wheel = (index.folder / "factor/factor-5.0-py3-none-any.whl").rename(index.folder / "wheel")
        wheels = {"wheels/factor-5.0-py3-none-any.whl": wheel.read_bytes()} if readme == "one" or value == 3 else {}
        outcome = fleetctl("run", project(files | wheels | {"README.md": readme}), "--json")
        seen.append((outcome.statuses["plain"], outcome.statuses["own"], "making it" in logs_of(fleetctl, outcome)))
    assert seen == [("passed", "passed", True), ("passed", "passed", False), ("failed", "passed", True)]


@needs_uv
def test_pip_tells_an_outage_too_and_a_missing_pytest_is_the_repositorys_fault(fleetctl, project, index):
    index.is_down = True
    config = environment("down", index, setup="python3 -m venv $FLEET_ENV && pip install --retries=0 factor")
    config += environment("bare", index, python=f"{sys.version_info[0]}.{sys.version_info[1]}") + CPU_ONLY
    config += suite("pip", "true", environment="down") + suite("unit", "pytest", environment="bare")
    outcome = fleetctl("run", project({"fleet.toml": config}), "--json")
    assert outcome.statuses == {"pip": "error", "unit": "failed"}, outcome
    assert "No module named pytest" in outcome.cell("unit")["reason"]


@pytest.mark.skipif(not shutil.which("pixi"), reason="pixi is not installed")
def test_pixi_and_conda_files_are_environments(fleetctl, project, index):
    index.publish_for_conda("greet", "1.0", "#!/bin/sh\necho hello\n")
    files = {
        "pixi.toml": f'[workspace]\nchannels = ["{index.url}"]\nplatforms = ["linux-64", "linux-aarch64"]\n'
        '[dependencies]\ngreet = "*"\n[activation]\nscripts = ["on.sh"]\n',
        "on.sh": "export MOOD=glad",
        "ci/conda.yml": f"name: mine\nchannels: [{index.url}, nodefaults]\ndependencies: [greet]\n"
        "variables: {MOOD: glad}",
    }
    config = environment("pixi", pixi="pixi.toml") + environment("conda", conda="ci/conda.yml") + CPU_ONLY
    config += suite("greets", 'greet && test -d "$CONDA_PREFIX" -a "$MOOD" = glad', environment="*")
    outcome = fleetctl("run", project(files | {"fleet.toml": config}), "--json")
    assert outcome.statuses == {"greets@conda": "passed", "greets@pixi": "passed"}, outcome


@needs_uv
def test_jobs_run_in_an_image_with_the_hosts_driver(fleetctl, project, index, registry, tmp_path):
    root = write_files(make_root(tmp_path / "root", with_python=True), {"etc/flavour": "plum"})
    image = registry.push("base:1", root, FLAVOUR="plum", PATH="/usr/bin")
    driver = write_files(tmp_path / "driver", {"libcuda.so.1": "the host's", "libother.so": ""})
    looks = 'test "$(cat /etc/flavour) $FLAVOUR" = "plum plum" && ! test -e /usr/bin/git && ! touch /usr/mine && '
    looks += 'cd "${LD_LIBRARY_PATH%%:*}" && test "$(cat *)" = "the host\'s"'
    config = environment("default", index, image=image, packages=["factor==1.0"]) + CPU_ONLY + suite("looks", looks)
    orphan = "ORPHAN = __import__('subprocess').Popen('cat', stdin=-1)\n"
    folder = project({"fleet.toml": config + op("double"), "ops.py": OPS + orphan})
    outcome = fleetctl("run", folder, "--json", env={"LD_LIBRARY_PATH": str(driver)})
    assert outcome.code == 0, outcome
    assert outcome.cell("double")["notes"] == ["the op left processes running, and they were stopped"]


def test_a_tag_that_moves_is_pulled_again(fleetctl, project, registry, tmp_path):
    root = make_root(tmp_path / "root")
    config = environment("default", image=registry.push("base:latest", root, RIGHT="yes"))
    folder = project({"fleet.toml": config + CPU_ONLY + suite("looks", 'test "$RIGHT" = yes')})
    runs = [fleetctl("run", folder, "--json") for _ in range(2)]
    registry.push("base:latest", root, RIGHT="no")
    runs.append(fleetctl("run", folder, "--json"))
    assert [(each.code, "pulling" in logs_of(fleetctl, each)) for each in runs] == [(0, True), (0, False), (1, True)]
    missing = fleetctl("run", folder, "--json", f"--set=environments.default.image={registry.address}/none")
    assert missing.statuses == {"looks": "failed"}, missing
    registry.stop()
    assert fleetctl("run", folder, "--json").statuses == {"looks": "error"}


@needs_uv
def test_an_untrusted_run_has_the_bases_environment_and_no_network_for_another(cluster, repository, index):
    cluster.start_agent("a", "--device=cpu", config="accept_untrusted = true")
    config = environment("default", index, requirements="pins.txt") + CPU_ONLY + suite("plain", IS_TWO)
    repository.commit({"fleet.toml": config, "pins.txt": "factor==1.0"})
    submit = ["submit", repository.folder, "--untrusted", "--base=HEAD", "--json"]
    repository.write({"other.py": ""})
    assert cluster.fleetctl(*submit).statuses == {"plain": "passed"}
    index.requests.clear()
    repository.write({"pins.txt": "factor==2.0"})
    changed = cluster.fleetctl(*submit).cell()
    assert (changed["status"], index.requests) == ("not_tested", []), changed


def test_the_making_shows_its_progress(cluster, project):
    agent = cluster.start_agent("a", "--device=cpu")
    setup = "echo 42 of 100 done; until test -e ~/.nv/open; do sleep 0.05; done"
    run = cluster.submit(project({"fleet.toml": environment("default", setup=setup) + CPU_ONLY + suite("one", "true")}))
    wait_for(lambda: "42 of 100 done" in str(cluster.get(f"/runs/{run}")["waiting"]), "its progress")
    (agent.lasting / "open").touch()
    assert cluster.await_run(run).code == 0
