"""Everyday conditions of a machine: limits on memory, odd paths, files that are too large, old runs and killed ones."""

import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.support.configs import op, suite
from tests.support.programs import BIN, Fleetctl, clean_environment, wait_for

OPS = "def double(x): return 2 * x\ndef reference(x): return x + x\n"
DOUBLE = op(
    "double", module="ops.py:double", reference="ops.py:reference", inputs={"x": ["n"]}, dims={"n": [8, 3 << 20]}
)


def under_memory_limit(home, *arguments):
    # A sanitizer reserves terabytes.
    limit = "unlimited" if (BIN.parent / "path/bwrap").exists() else 3000000
    limited = ["sh", "-c", f'ulimit -v {limit} && exec "$@"', "-", BIN / "fleetctl", *arguments]
    return subprocess.run(limited, env=clean_environment(home), capture_output=True, text=True)


def make_sparse(file, size):
    with file.open("wb") as opened:
        opened.truncate(size)


def test_an_op_runs_under_a_limit_on_address_space(project, tmp_path):
    outcome = under_memory_limit(tmp_path / "home", "run", project({"fleet.toml": DOUBLE, "ops.py": OPS}))
    assert outcome.returncode == 0, outcome


@pytest.mark.parametrize(
    ("files", "size", "limit"),
    [(["fleet.toml"], 20 << 30, "4 MiB"), (["a.bin"], 20 << 30, "256 MiB"), (range(36), 250 << 20, "8 GiB")],
)
def test_sizes_are_refused_before_anything_is_read(project, tmp_path, files, size, limit):
    folder = project({"fleet.toml": DOUBLE, "ops.py": OPS})
    for name in files:
        make_sparse(folder / str(name), size)
    outcome = under_memory_limit(tmp_path / "home", "check", folder)
    assert (outcome.returncode, limit in outcome.stderr) == (2, True), outcome


def test_an_archive_is_refused_by_the_sizes_that_it_states(tmp_path):
    entry = tarfile.TarInfo("a.bin")
    entry.size = 1 << 30
    (tmp_path / "task.tar").write_bytes(entry.tobuf() + bytes(10240))
    outcome = under_memory_limit(tmp_path / "home", "check", tmp_path / "task.tar")
    assert (outcome.returncode, "larger than 256 MiB" in outcome.stderr) == (2, True), outcome


def test_too_many_cells_are_refused_as_the_config_loads(project, tmp_path):
    config = DOUBLE + f'dtypes = ["f16", "f32", "f64"]\noptions = {{ t = {list(range(100_000))} }}\n'
    outcome = under_memory_limit(tmp_path / "home", "check", project({"fleet.toml": config, "ops.py": OPS}))
    assert (outcome.returncode, "more than 200000 cells" in outcome.stderr) == (2, True), outcome


def test_the_home_may_hold_a_colon(project, tmp_path):
    files = {"ops.py": OPS, "test_it.py": "import os\ndef test_it(): print('in', os.getcwd()); assert 0"}
    folder = project({"fleet.toml": DOUBLE.replace(str(3 << 20), "9") + suite("unit", "python3 -m pytest"), **files})
    before = set(Path("/var/tmp").glob("gpufleet-*"))
    outcome = Fleetctl(clean_environment(tmp_path / "a:b"))("run", folder, "--json")
    for cache in set(Path("/var/tmp").glob("gpufleet-*")) - before:
        shutil.rmtree(cache)
    assert outcome.statuses == {"double": "passed", "unit": "failed"}, outcome
    assert [test["name"] for test in outcome.cell("unit")["tests"]] == ["test_it.py::test_it"]


def test_a_killed_run_is_ended_by_the_next_command_and_a_live_one_is_not(fleetctl, project):
    folder = project({"fleet.toml": suite("long", "sleep 600")})

    def statuses():
        return [run["status"] for run in fleetctl("status", "--json").json["runs"]]

    with fleetctl.start("run", folder) as process:
        try:
            wait_for(lambda: statuses() == ["running"], "the run to begin")
            assert statuses() == ["running"]
        finally:
            process.kill()
    assert statuses() == ["incomplete"]


def test_pruning_takes_logs_and_old_mirrors_and_leaves_results(project, tmp_path):
    fleetctl = Fleetctl(clean_environment(tmp_path / "home"))
    assert fleetctl("run", project({"fleet.toml": suite("talk", "echo remarkable")})).code == 0
    old, recent = (tmp_path / "home/git" / name for name in ("old.git", "recent.git"))
    for mirror in (old, recent):
        mirror.mkdir(parents=True)
    os.utime(old, (0, 0))
    report = fleetctl("status", "1", "--json").json

    assert fleetctl("prune").code == 0
    assert ("remarkable" in fleetctl("logs").out, old.exists(), recent.exists()) == (True, False, True)
    assert "thinned 1 run" in fleetctl("prune", "--keep-files-days=0").out
    assert ("remarkable" in fleetctl("logs").out, fleetctl("status", "1", "--json").json) == (False, report)
    assert "deleted 1 run" in fleetctl("prune", "--keep-days=0").out
    assert fleetctl("status", "--json").json["runs"] == []
