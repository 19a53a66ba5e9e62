"""Signatures, repeats, order, filters, recovery and schedules. With no agent, a run waits until it is cancelled."""

import json
import time

import pytest

from tests.github.hub import PROJECT, Hub, sign
from tests.github.published import example, examples
from tests.support.programs import wait_for

REPOSITORIES = """
[[repositories]]
name = "Acme/Picky.git"
branches = ["refs/heads/release/*"]
pull_request_bases = ["release/*"]
"""


def states(project):
    project.hub.settle()
    return [(check["head_sha"], check["conclusion"] or check["status"]) for check in project.repository.checks]


def test_only_a_signed_delivery_is_kept(hub, host):
    project = host()
    payload = example("push") | {"ref": "refs/heads/main", "after": project.first, "deleted": False}
    body = json.dumps(payload | {"repository": project.repository.describe()}).encode()
    headers = {"X-GitHub-Event": "push", "X-GitHub-Delivery": "signed"}
    for signature in (
        "",
        "sha256=",
        sign(body, "guess"),
        sign(body + b" "),
        sign(body)[:-1],
        sign(body).replace("sha256", "sha1"),
    ):
        assert hub.post(body, headers | {"X-Hub-Signature-256": signature})[0] == 401
    assert hub.post(body, headers)[0] == 401
    assert (states(project), hub.query("SELECT 1 FROM github_deliveries WHERE guid = 'signed'")) == ([], [])

    # GitHub's own test vector gets past the signature, and is then found to be no payload.
    vector = {"X-Hub-Signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}
    assert hub.post(b"Hello, World!", headers | vector) == (
        400,
        {"error": "the body is neither a JSON object nor a form with a 'payload'"},
    )
    assert hub.post(body, headers | {"X-Hub-Signature-256": sign(body)}) == (202, {"outcome": "stored"})
    assert states(project) == [(project.first, "queued")]


def test_every_published_payload_is_taken_in_both_forms(tmp_path_factory):
    with Hub(tmp_path_factory.mktemp("hub"), '[[repositories]]\nname = "*/*"\nbranches = ["**"]\n') as hub:
        project = hub.project("Codertocat/Hello-World", PROJECT)
        project.repository.id = 186853002
        project.repository.git("branch", "master")
        head = project.change_pull({"README": ""}, 2, base={"ref": "master"})
        stored = {
            (event, payload.get("action"))
            for event, payload in examples()
            for as_form in (False, True)
            if hub.deliver(event, payload, as_form=as_form) == "stored"
        }
        assert {event for event, _ in stored} == {"push", "pull_request", "merge_group", "check_run", "check_suite"}
        assert not {("check_suite", "requested"), ("check_run", "completed"), ("pull_request", "labeled")} & stored
        assert sorted(states(project)) == sorted([(head, "queued"), (project.first, "queued")])


def test_a_redelivery_starts_nothing_twice(host):
    project = host()
    commit = project.change_pull({"a": ""})
    assert [project.tell_of_pull("opened", guid="same") for _ in range(2)] == ["stored", "repeated"]
    project.tell_of_pull("synchronize")
    assert states(project) == [(commit, "queued")]
    assert project.say("/fleet rerun") == project.say("/fleet cancel", created_at="2020-01-01T00:00:00Z") == "confused"
    assert project.say("/fleet\u00a0cancel", created_at=time.strftime("%FT%TZ", time.gmtime())) == "+1"
    project.tell_of_pull("opened")
    assert (states(project), len(project.runs())) == ([(commit, "cancelled")], 1)
    entries = project.hub.cluster.get("/audit?action=commit.cancel")["entries"]
    assert [each["actor"][:7] for each in entries if each["subject"].endswith(commit)] == ["github:"]
    assert project.say("/fleet run") == "+1"
    assert states(project) == [(commit, "cancelled"), (commit, "queued")]


def test_a_push_cancels_what_it_supersedes_in_whatever_order_events_come(host):
    project = host()
    first = project.propose({"a": ""})
    project.hub.settle()
    second, third = project.change_pull({"b": ""}), project.change_pull({"c": ""})
    for commit in (third, second, first):
        project.tell_of_pull(commit=commit)
    assert states(project) == [(first, "cancelled"), (third, "queued")]
    assert [run["cells"][0]["reason"] for run in project.runs()] == [f"superseded by {third[:12]}", ""]

    project.tell_of_pull("closed")
    assert states(project)[-1] == (third, "queued"), "it has been opened again since"
    project.repository.pulls[1]["state"] = "closed"
    project.tell_of_pull("reopened")
    assert states(project)[-1] == (third, "cancelled")
    project.repository.pulls[1]["state"] = "open"
    project.tell_of_pull("reopened")
    assert states(project)[-2:] == [(third, "cancelled"), (third, "queued")]


def test_an_api_that_lags_behind_its_event_is_asked_again(hub, host):
    project = host()
    project.propose({"a": ""})
    hub.settle()
    stale = json.loads(json.dumps(project.repository.pulls[1]))
    hub.github.mishaps += [lambda call, _: call.path.endswith("/pulls/1") and (200, stale, {}) for _ in range(3)]
    commit = project.propose({"b": ""})
    assert states(project)[-1] == (commit, "queued")


def test_pushes_to_a_branch(host):
    project = host()
    first = project.push({"a": ""})
    project.hub.settle()
    second = project.push({"b": ""})
    project.send("push", {"ref": "refs/heads/main", "after": first, "deleted": False})
    project.push({"c": ""}, "feature")
    assert project.send("push", {"ref": "refs/tags/main", "after": second}) == "ignored"
    assert states(project) == [(first, "cancelled"), (second, "queued")]
    run = project.runs()[-1]
    assert (project.checks(second)[0]["name"], run["source"]["branch"], run["base"]) == (
        "gpufleet (push)",
        "main",
        None,
    )
    project.repository.git("update-ref", "-d", "refs/heads/main")
    project.send("push", {"ref": "refs/heads/main", "after": "0" * 40, "deleted": True})
    assert states(project)[-1] == (second, "cancelled")


def test_filters_and_drafts(hub, host):
    assert (
        hub.project("other/project", PROJECT).send("push", {"ref": "refs/heads/main", "after": "1" * 40}) == "ignored"
    )
    project = host(name="acme/picky")
    project.push({"a": ""})
    release = project.push({"b": ""}, "release/1#2")
    commit = project.propose({"c": ""}, draft=True)
    assert project.say("/fleet run") == "confused"
    project.repository.pulls[1]["base"]["ref"] = "release/1#2"
    project.send(
        "pull_request", {"action": "edited", "changes": {"base": {}}, "pull_request": project.repository.pulls[1]}
    )
    assert states(project) == [(release, "queued")]
    project.repository.pulls[1]["draft"] = False
    project.tell_of_pull("ready_for_review")
    assert states(project) == [(release, "queued"), (commit, "queued")]


@pytest.mark.parametrize(
    "text",
    [
        "> /fleet cancel",
        "```\n/fleet cancel\n```",
        "````\n```\n/fleet cancel\n```\n````",
        "use `/fleet cancel`",
        "`/fleet cancel` stops it",
        "/fleetcancel",
        "<!--\n/fleet cancel\n-->",
    ],
)
def test_speaking_of_a_command_is_not_giving_it(host, text):
    project = host()
    commit = project.propose({"a": ""})
    assert (project.say(text), states(project)) == ("", [(commit, "queued")])


def test_a_merge_group_ends_with_its_queue_entry_even_if_that_is_told_first(host):
    project = host()
    project.change_pull({"a": ""}, 1)
    project.change_pull({"b": ""}, 2)
    early, late = project.queue(1), project.queue(2)
    project.send("merge_group", {"action": "checks_requested", "merge_group": early})
    project.hub.settle()
    assert project.send("push", {"ref": early["head_ref"], "after": early["head_sha"]}) == "ignored"
    for action, group in [("destroyed", early), ("destroyed", late), ("checks_requested", late)]:
        project.send("merge_group", {"action": action, "merge_group": group})
    assert states(project) == [(early["head_sha"], "cancelled")]


def test_deliveries_missed_while_down_are_recovered(hub, host):
    project = host()
    hub.cluster.coordinator.stop()
    commit = project.change_pull({"a": ""})
    project.tell_of_pull("opened", is_lost=True)
    pushed = project.push({"b": ""}, is_lost=True)
    for _ in range(150):
        hub.deliver("star", {"action": "created"}, is_lost=True)
    hub.cluster.start_coordinator()
    wait_for(lambda: len(project.repository.checks) == 2, "both checks", 60)
    assert states(project) == [(commit, "queued"), (pushed, "queued")]


def test_a_delivery_that_was_acknowledged_outlives_a_crash_and_an_outage(hub, host):
    project = host()
    hub.github.mishaps += [lambda call, _: "/pulls/" in call.path and (503, {}, {}) for _ in range(2)]
    commit = project.propose({"a": ""})
    hub.cluster.coordinator.stop(9)
    hub.cluster.start_coordinator()
    assert states(project) == [(commit, "queued")]


def test_a_delivery_that_is_given_up_shows_and_can_be_delivered_again(hub, host):
    project = host()
    hub.github.mishaps += [lambda call, _: "/pulls/" in call.path and (404, {"message": "Lost"}, {}) for _ in range(3)]
    commit = project.change_pull({"a": ""})
    project.tell_of_pull("opened", guid="refused")
    assert states(project) == []
    assert "1 given up in the last day" in str(hub.cluster.get("/github/health"))
    assert project.tell_of_pull("opened", guid="refused") == "stored"
    assert states(project) == [(commit, "queued")]


def test_a_command_outlasts_refusals_to_say_who_may_give_it(hub, host):
    project = host()
    commit = project.propose({"a": ""})
    hub.settle()
    # Enough for both deliveries of the comment.
    hub.github.mishaps += [
        lambda call, _, status=status: call.path.endswith("/permission") and (status, {"message": "Not yet"}, {})
        for status in (401, 401, 403, 403)
    ]
    assert project.say("/fleet cancel") == "+1"
    assert states(project) == [(commit, "cancelled")]


def test_new_tokens_that_are_refused_at_first_cost_no_run(hub, host, monkeypatch):
    project = host()
    monkeypatch.setattr(hub.github, "token_lag", 0.29)
    hub.github.tokens.clear()
    commit = project.propose({"a": ""})
    assert states(project) == [(commit, "queued")]


def test_a_merge_group_that_has_left_the_queue_is_not_run(host):
    project = host()
    project.change_pull({"a": ""})
    group = project.queue(1)
    project.repository.git("update-ref", "-d", group["head_ref"])
    project.send("merge_group", {"action": "checks_requested", "merge_group": group})
    assert states(project) == []


def test_a_nightly_run_is_thorough_and_starts_once(tmp_path_factory):
    an_hour_ago = time.strftime("%H:%M", time.gmtime(time.time() - 3600))
    with Hub(
        tmp_path_factory.mktemp("hub"), f'[[repositories]]\nname = "acme/night"\nnightly = "{an_hour_ago}"\n'
    ) as hub:
        hub.cluster.coordinator.stop()
        config = '[validation]\ndtypes = ["float32", "float16"]\n' + PROJECT["fleet.toml"]
        project = hub.project("acme/night", PROJECT | {"fleet.toml": config})
        for _ in range(2):
            hub.cluster.start_coordinator()
            wait_for(project.runs, "the run", 60)
            hub.settle()
            hub.cluster.coordinator.stop()
        hub.cluster.start_coordinator()
        ((check,), (run,)) = project.repository.checks, project.runs()
        assert (check["name"], len(run["cells"]), run["source"]["branch"]) == ("gpufleet (nightly)", 2, "main")
        assert run["priority"] == "nightly"
