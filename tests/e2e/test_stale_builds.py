"""The same code and environment give the same verdict on a used agent as on a fresh one."""

import os

import pytest

from tests.support.configs import CPU_ONLY, op, suite
from tests.support.programs import write_files


def built_from(source, product):
    ops = f"import os\ndef double(x): return x * int(open(os.path.expanduser('{product}')).read())\n"
    config = (
        f'{CPU_ONLY}[build]\ncommand = "mkdir -p ~/.local ~/.cache/torch_extensions && cp {source} {product}"\n'
        + op("double")
    )
    return {"fleet.toml": config, "ops.py": ops + "def reference(x): return x + x\n"}


@pytest.mark.parametrize("product", ["~/.local/factor", "~/.cache/factor", "~/.cache/torch_extensions/factor"])
def test_what_a_build_left_in_its_home_serves_no_other_snapshot(fleetctl, project, product):
    codes = [fleetctl("run", project(built_from("factor", product) | {"factor": each})).code for each in "232"]
    assert codes == [0, 1, 0]


REMEMBERS = "mkdir -p {0}; test -e {0}/factor || cp factor {0}; grep 2 {0}/factor"


@pytest.mark.parametrize(
    ("folder", "caches", "codes"),
    [("~", [], [0, 1]), ("~/.cache/mine", [], [0, 1]), ("~/.cache/mine", ["~/.cache/mine/", ".cache/pip/x"], [0, 0])],
)
def test_what_a_test_left_in_its_home_serves_another_snapshot_only_as_a_cache(fleetctl, project, folder, caches, codes):
    config = f"{CPU_ONLY}[ci]\ncaches = {caches}\n" + suite("remembers", REMEMBERS.format(folder))
    assert [fleetctl("run", project({"fleet.toml": config, "factor": each})).code for each in "23"] == codes


CLEARS = """
import os, pathlib, shutil
def test_clears():
    home = pathlib.Path.home()
    assert (home / ".triton/cache/old").exists()
    shutil.rmtree(home / ".triton")
    assert not os.path.lexists(home / ".triton")
    os.makedirs(os.environ["TRITON_CACHE_DIR"] + "/new")
    assert os.listdir(home / ".triton/cache") == ["new"]
def test_is_refused_its_own_link(tmp_path):
    import pytest
    (link := pathlib.Path.home() / "mine").symlink_to(tmp_path)
    with pytest.raises(OSError):
        shutil.rmtree(link)
"""


def test_a_test_can_clear_a_lasting_cache_and_other_runs_keep_theirs(fleetctl, project):
    fills = suite("fills", "mkdir -p $TRITON_CACHE_DIR/old")
    assert fleetctl("run", project({"fleet.toml": CPU_ONLY + fills})).code == 0
    folder = project({"fleet.toml": CPU_ONLY + suite("clears"), "test_clears.py": CLEARS})
    for _ in range(2):
        outcome = fleetctl("run", folder)
        assert outcome.code == 0, outcome


@pytest.mark.parametrize("made", ["~/.cache/made", "torch_extensions"])
def test_a_second_run_of_one_snapshot_starts_with_a_clean_home_and_folder(fleetctl, project, made):
    folder = project({"fleet.toml": CPU_ONLY + suite("once", f"mkdir {made}")})
    assert [fleetctl("run", folder).code for _ in range(2)] == [0, 0]


def test_an_extension_lasts_for_its_snapshot_but_the_lock_of_a_build_that_was_cut_short_does_not(fleetctl, project):
    command = "cd ~/.cache; mkdir -p torch_extensions/a; cd torch_extensions/a; echo found: *; touch lock a.o"
    folder = project({"fleet.toml": CPU_ONLY + suite("builds", command)})
    assert [fleetctl("run", folder).code for _ in range(2)] == [0, 0]
    assert "found: a.o\n" in fleetctl("logs").out


@pytest.mark.parametrize("cache", ["/var/cache", "~", "~/", "a/../..", "$HOME/a", "~/*", "~root/a", ""])
def test_a_cache_must_lie_within_home(fleetctl, project, cache):
    outcome = fleetctl("check", project({"fleet.toml": f"[ci]\ncaches = ['{cache}']\n" + suite("any", "true")}))
    assert (outcome.code, "a cache is a folder within HOME" in outcome.err) == (2, True), outcome


def test_a_change_and_its_base_do_not_install_over_each_other(fleetctl, repository):
    repository.commit(built_from("factor", "~/.local/factor") | {"factor": "2"})
    repository.write({"factor": "3"})
    cell = fleetctl("run", repository.folder, "--base=HEAD", "--json", "--dtype=float32,float64").json["cells"]
    assert [(each["status"], each["fails_at_base"]) for each in cell] == [("failed", False)] * 2


def test_it_is_built_again_when_a_toolkit_has_changed_in_place_and_only_then(fleetctl, project, tmp_path):
    folder = project(built_from(tmp_path / "toolkit/factor", "factor"))
    seen = []
    for factor in ("2", None, "3", "2"):
        if factor:
            write_files(tmp_path / "toolkit", {"factor": factor})
        code = fleetctl("run", folder, env={"PATH": f"{tmp_path}/toolkit:{os.environ['PATH']}"}).code
        seen.append((code, "building for" in fleetctl("logs").out))
    assert seen == [(0, True), (0, False), (1, True), (0, True)]
