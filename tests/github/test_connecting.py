"""Guided set-up, doctor, a personal token, and the settings file."""

import html
import json
import re
import subprocess
import urllib.error
import urllib.request

import pytest

from tests.github.double.server import Double
from tests.github.double.state import USERS, app_key_pem
from tests.github.hub import AS_APP, AS_PERSON, PROJECT, PUBLIC_URL, Hub
from tests.support.programs import BIN, REPOSITORY, Cluster, clean_environment, wait_for, write_files


def fetch(url):
    try:
        reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url)
    except urllib.error.HTTPError as refusal:
        reply = refusal
    with reply:
        return reply.status, reply.read().decode()


def about_github(cluster):
    outcome = cluster.fleetctl("doctor", "--json")
    return outcome.code, {
        each["name"]: (each["status"], each["detail"]) for each in outcome.json["checks"] if "GitHub" in each["name"]
    }


def test_guided_set_up_gives_an_app_that_doctor_finds_complete(tmp_path):
    github = Double(tmp_path / "github")
    command = [
        BIN / "fleet-coordinator",
        "github-setup",
        tmp_path / "etc",
        "--public-url",
        PUBLIC_URL + "/",
        "--url",
        github.url,
    ]
    command += ["--organization", "acme", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as setup:
        try:
            start = setup.stdout.readline().split()[-1]
            action, manifest = map(
                html.unescape, re.search(r'action="(.*?)".* value="(.*?)"', fetch(start)[1]).groups()
            )
            manifest, state = json.loads(manifest), start.partition("?")[2]
            assert action == f"{github.url}/organizations/acme/settings/apps/new?{state}"
            github.permissions, github.events = manifest["default_permissions"], manifest["default_events"]
            github.webhook_url = manifest["hook_attributes"]["url"]
            assert fetch(f"{manifest['redirect_url']}?code=granted&state=guess")[0] == 403
            assert fetch(f"{manifest['redirect_url']}?code=stale&{state}")[0] == 502
            assert "/apps/gpufleet/installations/new" in fetch(f"{manifest['redirect_url']}?code=granted&{state}")[1]
            assert setup.wait(60) == 0
        finally:
            setup.kill()
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "etc").iterdir()} == {0o600}
    assert "exists already" in subprocess.run(command, capture_output=True, text=True).stderr

    with (tmp_path / "etc/github.toml").open("a") as settings:
        settings.write('[[repositories]]\nname = "acme/kernels"\n')
    github.host("acme/kernels")
    with Cluster(tmp_path, "--github", tmp_path / "etc/github.toml") as cluster:
        code, checks = about_github(cluster)
        assert (code, {status for status, _ in checks.values()}, len(checks)) == (0, {"ok"}, 4), checks
        github.permissions |= {"checks": "read"}
        github.events.remove("merge_group")
        del github.repositories["acme/kernels"]
        code, checks = about_github(cluster)
        assert (code, checks["GitHub App"]) == (
            1,
            ("problem", "it lacks the permission checks: write, the event merge_group"),
        )
        assert checks["GitHub acme/kernels"] == ("problem", "the App is not installed there")
    github.close()
    assert github.faults == []


@pytest.mark.parametrize("credentials", [AS_APP, AS_PERSON], ids=["app", "person"])
def test_a_rename_that_takes_a_repository_from_its_rules_shows(tmp_path_factory, credentials):
    names = ("acme/named", "acme/strict", "free/*")
    rules = "".join(f'[[repositories]]\nname = "{name}"\n' for name in names)
    with Hub(tmp_path_factory.mktemp("hub"), rules, credentials) as hub:
        renames = {
            "acme/named": "acme/other",
            "acme/strict": "free/lax",
            "free/old": "free/new",
            "free/gone": "far/gone",
        }
        projects = {name: hub.project(name) for name in renames}
        for project in projects.values():
            project.push({"a": ""}, "side")
        hub.settle()
        for old, new in renames.items():
            hub.github.rename(old, new)
        hub.github.token_lag = 0.29
        checks = hub.cluster.get("/github/health")["checks"]
        assert {each["name"]: each["detail"].partition(";")[0] for each in checks if each["status"] == "problem"} == {
            "GitHub free/gone": "it is now far/gone, so its events are ignored",
            "GitHub acme/named": "it is now acme/other, so its events are ignored",
            "GitHub acme/strict": "it is now free/lax, so the rules of 'free/*' hold",
        }
        projects["acme/named"].propose({"a": ""})
        assert "pull_request in acme/other is ignored" in hub.cluster.coordinator.log.read_text()


def test_a_personal_token_sets_statuses_and_keeps_to_its_own_comment(tmp_path_factory):
    with Hub(tmp_path_factory.mktemp("hub"), '[[repositories]]\nname = "acme/kernels"\n', AS_PERSON) as hub:
        project = hub.project("acme/kernels", PROJECT)
        repository = project.repository
        repository.hooks.append({"id": 3, "config": {"url": hub.github.webhook_url}})
        assert about_github(hub.cluster)[1]["GitHub acme/kernels"][0] == "ok"
        commit = project.change_pull({"a": ""})
        project.tell_of_pull("opened", is_lost=True)
        wait_for(lambda: repository.statuses, "the lost delivery's status", 60)
        project.say("/fleet cancel")
        assert [(each["sha"], each["state"]) for each in repository.statuses] == [
            (commit, "pending"),
            (commit, "error"),
        ]

        hub.cluster.start_agent("a", "--device", "cpu")
        for change, state in (
            ({"b": ""}, "success"),
            ({"ops.py": "def double(x): return x\nreference = abs"}, "failure"),
        ):
            commit = project.propose(change)
            wait_for(
                lambda wanted=(commit, state): wanted in [(each["sha"], each["state"]) for each in repository.statuses],
                state,
            )
            hub.settle()
        (ours,) = [each for each in repository.comments if each["user"] == USERS["owner"]]
        assert ("Failed" in ours["body"], repository.checks, repository.statuses[-1]["context"]) == (
            True,
            [],
            "gpufleet",
        )
        assert project.say(ours["body"] + "\n/fleet run", "owner") == "", "our own comment gives no command"


SOUND = f'public_url = "{PUBLIC_URL}"\nurl = "http://127.0.0.1:1"\nwebhook_secret_file = "secret"\n'
SERVED = '[[repositories]]\nname = "a/b"\n'


def refusal_of(folder, settings):
    write_files(folder, {"github.toml": settings, "secret": "s", "empty": "\n", "key.pem": app_key_pem(), "token": "t"})
    command = [BIN / "fleet-coordinator", "--listen", "0", "--github", "github.toml"]
    done = subprocess.run(
        command, cwd=folder, env=clean_environment(folder), capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 2
    return done.stderr


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (SOUND + AS_APP, "needs 'repositories'"),
        (SOUND + AS_APP + AS_PERSON + SERVED, "github.toml:6: give 'app_id' or 'token_file', not both"),
        (SOUND + AS_APP.replace("key.pem", "token") + SERVED, "github.toml:5: the App's private key is not an RSA key"),
        (SOUND.replace('"secret"', '"empty"') + AS_APP + SERVED, "github.toml:3: the file 'empty' is empty"),
        (SOUND.replace("https://", "") + AS_APP + SERVED, "github.toml:1: 'public_url' must start with"),
        (SOUND + AS_APP + SERVED.replace("a/b", "b"), "github.toml:7: a repository must be OWNER/REPOSITORY"),
        (SOUND + AS_APP + SERVED + 'nightly = "25:00"', "github.toml:8: 'nightly' must be a time"),
        (SOUND + AS_APP + SERVED + 'quick = ["pull-request"]', "did you mean 'pull_request'"),
        (SOUND + AS_APP + SERVED.replace("a/b", "!a/b"), "github.toml:7: a repository must be OWNER/REPOSITORY"),
        (SOUND + AS_APP + SERVED + 'branches = ["!"]', "github.toml:8: a branch's glob cannot be empty"),
        (SOUND + AS_APP + SERVED + 'trusted_bots = ["*"]', "github.toml:8: a bot must be given by its login"),
    ],
    ids=range(11),
)
def test_bad_settings_are_refused_with_their_line(tmp_path, settings, cause):
    assert cause in refusal_of(tmp_path, settings)


@pytest.mark.parametrize("settings", ["zzz = 1", SOUND + AS_APP + SERVED + "zzz = 1"], ids=["top", "repository"])
def test_the_manual_lists_every_setting(tmp_path, settings):
    keys = re.search(r"takes: (.*)", refusal_of(tmp_path, settings))[1].split(", ")
    manual = (REPOSITORY / "docs/github.md").read_text()
    assert [key for key in keys if f"`{key}`" not in manual] == []
