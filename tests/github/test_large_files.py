"""Files in Git LFS."""

import pytest

from tests.github.hub import PROJECT
from tests.support.configs import CPU_ONLY, suite


def sizes_in_snapshot(project):
    manifest = project.hub.cluster.get(f"/snapshots/{project.runs()[-1]['snapshot']}")
    return {file["path"]: file["size"] for file in manifest["files"]}


@pytest.mark.usefixtures("agent")
def test_tests_read_what_pointers_stand_for(hub, host):
    project = host(
        {
            "fleet.toml": CPU_ONLY + suite("unit", "sh -c '! grep -v ok golden/*'"),
            ".lfsconfig": f"[lfs]\nurl = {hub.github.store.url}/elsewhere\n",
        }
    )
    upload = project.repository.upload
    assert project.verdict(project.propose({"golden/a": upload(b"ok")}))["conclusion"] == "success"
    assert project.verdict(project.propose({"golden/b": upload(b"bad")}))["conclusion"] == "failure"
    assert hub.github.store.downloads.count(b"ok") == 1


def test_many_objects_arrive_and_so_do_those_of_a_submodule(hub, host):
    library = hub.github.host("acme/library")
    library.commit({"weights": library.upload(b"of the library")})
    project = host()
    project.repository.git("checkout", "--quiet", "--detach")
    project.repository.git("submodule", "--quiet", "add", library.folder, "vendor")
    files = {f"many/{size}": project.repository.upload(b"x" * size) for size in range(1, 103)}
    project.propose(files | {".gitmodules": '[submodule "v"]\npath = vendor\nurl = ../library\n'})
    hub.settle()
    sizes = sizes_in_snapshot(project)
    assert (sizes["vendor/weights"], [sizes[name] for name in files]) == (14, list(range(1, 103)))


def test_the_credential_does_not_follow_a_redirect(hub, host, monkeypatch):
    monkeypatch.setattr(hub.github.store, "detour", hub.github.url)
    project = host()
    project.propose({"a": project.repository.upload(b"far away")})
    hub.settle()
    assert sizes_in_snapshot(project)["a"] == 8


def test_an_object_that_cannot_be_had_is_no_success(hub, host):
    other = host(name="acme/other")
    foreign = other.repository.upload(b"of another repository")
    other.propose({"a": foreign})
    hub.settle()
    assert sizes_in_snapshot(other)["a"] == 21, "so the coordinator holds it"

    project = host(PROJECT)
    upload = project.repository.upload
    causes = {
        foreign: "cannot fetch 'large' from Git LFS: 404 Object does not exist",
        upload(b"right", stored=b"wrong"): "another size or SHA-256",
        upload(b"huge").replace("size 4", f"size {2**30}"): "'large' is larger than 256 MiB",
        upload(b"vague").replace("size 5", "size -5"): "its pointer gives no size",
    }
    commits = [project.propose({"large": pointer}, number) for number, pointer in enumerate(causes, 1)]
    for commit, cause in zip(commits, causes.values(), strict=True):
        check = project.verdict(commit)
        assert (check["conclusion"], cause in check["output"]["summary"]) == ("action_required", True), check
    assert project.runs() == []
