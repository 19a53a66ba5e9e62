"""What of a working tree reaches an agent."""

import json
import os
import subprocess

import pytest

from tests.support.configs import CPU_ONLY, DOUBLE, op
from tests.support.programs import write_files
from tests.support.repository import Repository

LISTS_ITS_FOLDER = (
    DOUBLE
    + """
import hashlib, json, os, pathlib
def lists(x):
    def describe(path):
        return "executable" if os.access(path, os.X_OK) else path.read_bytes()[:20].decode(errors="replace")
    files = [path for path in pathlib.Path().rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    print(json.dumps({str(path): describe(path) for path in files if path.name not in ("ops.py", "fleet.toml")}))
    return 2 * x
"""
)
BASE = {"fleet.toml": CPU_ONLY + op("lists", dims={"n": [1]}), "ops.py": LISTS_ITS_FOLDER}


def commit_all(folder):
    Repository(folder).commit({})
    return folder


@pytest.fixture
def seen_by_agent(cluster):
    cluster.start_agent("a", "--device", "cpu")

    def submit(folder):
        outcome = cluster.fleetctl("submit", folder, "--json")
        assert outcome.code == 0, outcome
        return json.loads(cluster.attempts(outcome.json["id"])[0]["log"].splitlines()[0])

    return submit


@pytest.mark.parametrize("is_repository", [True, False])
def test_gitignore_is_honoured(seen_by_agent, project, is_repository):
    files = {".gitignore": "*.log\n!keep.log\n/out/\n", "sub/.gitignore": "secret\n"}
    folder = project(
        {**BASE, **files, **dict.fromkeys(["a.log", "keep.log", "out/x", "sub/secret", "sub/out/é x"], "")}
    )
    if is_repository:
        commit_all(folder)
    assert sorted(seen_by_agent(folder)) == [".gitignore", "keep.log", "sub/.gitignore", "sub/out/é x"]


def test_the_tree_goes_as_it_is_now(seen_by_agent, project, tmp_path):
    folder = commit_all(project({**BASE, "edited": "old", "deleted": "x", "tool": "", "real/a": "a"}))
    Repository(folder).git("submodule", "add", commit_all(write_files(tmp_path / "library", {"inner": "in"})), "vendor")
    write_files(folder, {"edited": "new", "untracked": "u"})
    (folder / "deleted").unlink()
    (folder / "tool").chmod(0o755)
    (folder / "link").symlink_to(folder / "real/a")
    (folder / "outside").symlink_to(tmp_path / "library/inner")
    os.mkfifo(folder / "pipe")
    seen = seen_by_agent(folder)
    del seen[".gitmodules"]
    expected = {"edited": "new", "untracked": "u", "tool": "executable", "real/a": "a", "link": "a"}
    assert seen == {**expected, "vendor/inner": "in"}


def test_an_lfs_pointer_is_resolved_or_refused_by_name(cluster, seen_by_agent, project):
    folder = project({**BASE, "weights.bin": "real weights"})
    Repository(folder).git("lfs", "install", "--local")
    Repository(folder).git("lfs", "track", "*.bin")
    commit_all(folder)
    (folder / "weights.bin").write_bytes(subprocess.check_output(["git", "show", "HEAD:weights.bin"], cwd=folder))
    assert seen_by_agent(folder)["weights.bin"] == "real weights"

    (folder / ".git/lfs/objects").rename(folder / ".git/lfs/gone")
    refused = cluster.fleetctl("submit", folder)
    assert refused.code == 2
    assert "Git LFS pointers, not the files themselves: weights.bin" in refused.err


def test_a_file_of_several_parts_arrives_whole_and_is_stored_once(cluster, project):
    cluster.start_agent("a", "--device", "cpu")
    content = os.urandom(9 << 20)
    check = f"def whole(x):\n assert open('b', 'rb').read()[::9973] == {content[::9973]!r}\n return 2 * x"
    folder = project({"fleet.toml": CPU_ONLY + op("whole"), "ops.py": DOUBLE + check, "a": content, "b": content})
    first, second = (cluster.fleetctl("submit", folder, "--json") for _ in range(2))
    assert (first.code, second.code) == (0, 0)
    assert first.json["snapshot"] == second.json["snapshot"]
    manifest = cluster.get(f"/snapshots/{first.json['snapshot']}")
    manifest["files"].append({"path": "z", "digest": "0" * 64, "size": 1})
    assert cluster.request("POST", "/snapshots", manifest)[1]["missing"] == ["0" * 64]


def test_a_config_below_the_code_that_it_names(cluster, project):
    cluster.start_agent("a", "--device", "cpu")
    config = CPU_ONLY + op("double", module="../ops.py:double", reference="../ops.py:reference")
    assert cluster.fleetctl("submit", project({"ci/fleet.toml": config, "ops.py": DOUBLE}) / "ci").code == 0
