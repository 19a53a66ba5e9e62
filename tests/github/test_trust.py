"""Code from forks and bots."""

import json

from tests.github.double.state import SECRET, USERS
from tests.github.hub import PROJECT
from tests.support.configs import CPU_ONLY, DOUBLE, timed_op
from tests.support.programs import wait_for

REPOSITORIES = '[[repositories]]\nname = "acme/closed"\nforks = false\n'
REPOSITORIES += '[[repositories]]\nname = "acme/bots*"\nbranches = ["!skip/**"]\nforks = false\n'
REPOSITORIES += '[[repositories]]\nname = "acme/friendly"\nbranches = ["**"]\ntrusted_bots = ["Dependabot"]\n'
BOT = "dependabot[bot]"


def trust_in(project, commit):
    """Whether its run is trusted, or else the title of its check."""
    project.hub.settle()
    runs = project.hub.query(
        "SELECT trusted FROM runs WHERE source ->> 'commit' = %s AND source ->> 'repository' = %s",
        commit,
        project.repository.name,
    )
    return runs[-1][0] if runs else project.checks(commit)[-1]["output"]["title"]


def test_a_fork_runs_only_at_the_commit_that_was_approved(host):
    project = host()
    commit = project.propose({"a": ""}, fork=True)
    waiting = project.verdict(commit)
    assert (waiting["conclusion"], f"/fleet approve {commit}" in project.comment()) == ("action_required", True)
    assert waiting["output"]["title"] == "Waiting for approval of a fork's code"
    assert [project.say(f"/fleet approve {commit}", login) for login in ("stranger", "reader")] == ["", ""]
    for command in ("run", "rerun", "approve", f"approve {commit[:12]}", f"approve {project.first}"):
        assert project.say(f"/fleet {command}") == "confused"
    assert "is not the head of this pull request" in project.comment()
    project.press(waiting)
    project.press(waiting, "approve", "reader")
    project.rerun_suite(commit)
    assert project.say(f"/fleet accept {commit}") == "confused"
    assert project.runs() == []

    assert project.say(f"/fleet approve {commit}") == "+1"
    pushed = project.propose({"b": ""})
    assert project.verdict(pushed)["conclusion"] == "action_required"
    project.press(waiting, "approve")
    assert project.say(f"/fleet approve {commit}") == project.say("/fleet rerun") == "confused"
    assert [(run["source"]["commit"], run["status"]) for run in project.runs()] == [(commit, "incomplete")]

    project.press(project.checks(pushed)[-1], "approve")
    assert project.runs()[-1]["source"]["commit"] == pushed
    assert project.say("/fleet cancel") == project.say(f"/fleet approve {pushed}") == "+1"
    assert [run["status"] for run in project.runs()[1:]] == ["incomplete", "queued"]


def test_an_approval_does_not_cover_a_push_that_we_have_not_heard_of(host):
    project = host()
    read = project.propose({"a": ""}, fork=True)
    project.hub.settle()
    project.change_pull({"b": ""})
    assert (project.say(f"/fleet approve {read}"), project.runs()) == ("confused", [])


def test_a_deleted_fork_is_a_fork_and_a_repository_can_refuse_all(host):
    project = host(name="acme/closed")
    commit = project.change_pull({"a": ""})
    project.repository.pulls[1]["head"]["repo"] = None
    project.tell_of_pull("opened")
    project.say(f"/fleet approve {commit}")
    project.say("/fleet run")
    assert (project.verdict(commit)["output"]["title"], project.runs()) == ("Forks are not tested", [])


def test_a_forks_run_keeps_to_willing_agents_and_leaves_nothing_behind(hub, host):
    ops = DOUBLE + "import os\nopen(os.path.expanduser('~/poison'), 'w')\n"
    project = host(
        {
            "fleet.toml": '[project]\nname = "forked"\n' + CPU_ONLY + timed_op("double", {"min_effect": 0.99}),
            "ops.py": DOUBLE,
        }
    )
    wary = hub.cluster.start_agent("wary", "--device", "cpu")
    commit = project.propose({"ops.py": ops}, fork=True)
    project.say(f"/fleet approve {commit}")
    (run,) = project.runs()
    assert (run["cells"][0]["status"], "untrusted" in str(run["waiting"])) == ("queued", True)
    willing = hub.cluster.start_agent("willing", "--device", "cpu", config="accept_untrusted = true")
    project.verdict(commit)
    (cell,) = project.runs()[0]["cells"]
    assert (cell["cases"], cell["ran_on"]["agent"]) == (2, "willing")
    assert [each for agent in (wary, willing) for each in agent.home.glob("agent/projects/*/box/home/poison")] == []
    assert (
        hub.query("SELECT 1 FROM durations WHERE project = 'forked'")
        == hub.cluster.get("/history?project=forked")["series"]
        == []
    )
    assert hub.cluster.request("POST", "/baselines", {"name": "b", "run": run["id"]})[0] == 409


def test_merge_groups_that_hold_a_forks_code_are_untrusted(hub, host):
    project = host()
    groups = []
    for number in range(1, 8):
        project.change_pull({str(number): ""}, number, fork=number == 6)
        groups.append(project.queue(number, groups[-1]["head_sha"] if groups else "main"))
    for group in reversed(groups):
        project.send("merge_group", {"action": "checks_requested", "merge_group": group})
    hub.settle()
    trust = [
        hub.query("SELECT trusted FROM runs WHERE source ->> 'commit' = %s", group["head_sha"]) for group in groups
    ]
    assert trust == [[(True,)]] * 5 + [[(False,)]] * 2


def test_a_bots_pull_request_and_all_that_holds_it_are_untrusted(host):
    project = host(name="acme/bots")
    waiting = "Waiting for approval of a bot's code"
    bump = project.propose({"a": ""}, 1, branch="bump", user=USERS[BOT])
    assert trust_in(project, bump) == waiting
    assert project.say(f"/fleet approve {bump}") == "+1"
    assert trust_in(project, bump) is False

    project.repository.git("update-ref", "refs/heads/bump", bump)
    middle = project.propose({"b": ""}, 2, branch="middle", base={"ref": "bump"})
    top = project.propose({"c": ""}, 3, branch="top", base={"ref": "middle"}, stack={"base": {"ref": "main"}})
    pushed = project.push({"d": ""}, "bump")
    assert [trust_in(project, commit) for commit in (middle, top, pushed)] == [waiting] * 3
    assert trust_in(project, project.propose({"e": ""}, 4, branch="own")) is True

    first = project.queue(1)
    for group in (first, project.queue(4, first["head_sha"])):
        project.send("merge_group", {"action": "checks_requested", "merge_group": group})
        assert trust_in(project, group["head_sha"]) is False, "it runs, though forks may not"


def test_a_bots_push_is_untrusted_but_on_the_default_branch(host):
    project = host(name="acme/bots-pushing")
    earlier = project.commit_to("refs/heads/bump", {"a": ""})
    bump = project.commit_to("refs/heads/bump", {"b": ""})
    for commit, sender in ((earlier, "writer"), (bump, BOT)):
        project.send("push", {"ref": "refs/heads/bump", "after": commit, "deleted": False}, sender)
    project.press(project.verdict(bump), "approve")
    assert trust_in(project, bump) is False
    assert trust_in(project, project.push({"c": ""}, sender=BOT)) is True
    assert trust_in(project, project.push({"d": ""}, "release", sender="github-merge-queue[bot]")) is True
    skipped = project.push({"e": ""}, "skip/this")
    project.hub.settle()
    assert project.checks(skipped) == []


def test_a_repository_can_trust_a_bot(host):
    project = host(name="acme/friendly")
    assert trust_in(project, project.propose({"a": ""}, branch="bump", user=USERS[BOT])) is True
    assert trust_in(project, project.push({"b": ""}, "bump", sender=BOT)) is True
    assert "fork's" in trust_in(project, project.propose({"c": ""}, 2, fork=True, user=USERS[BOT]))


def test_a_fork_cannot_reach_a_private_repository_through_a_submodule(hub, host):
    known, private, public = (
        hub.github.host("acme/known"),
        hub.github.host("acme/private"),
        hub.github.host("else/public", is_public=True),
    )
    unlisted = hub.github.host("acme/unlisted")
    tips = {each.name: each.commit({"content": each.name}) for each in (known, private, public, unlisted)}
    project = host()

    def use(*names):
        for number, name in enumerate(names):
            (project.repository.folder / f"m{number}").mkdir(exist_ok=True)
            project.repository.git("update-index", "--add", "--cacheinfo", f"160000,{tips[name]},m{number}")
        return {
            ".gitmodules": "".join(
                f'[submodule "m{i}"]\npath = m{i}\nurl = ../../{name}.git\n' for i, name in enumerate(names)
            )
        }

    project.commit_to("refs/heads/main", use("acme/known"))
    project.propose(use("acme/known", "acme/private"), 1)
    hub.settle()
    assert len(project.runs()) == 1, "a branch of the repository may, and so the coordinator holds a copy"

    project.repository.git("checkout", "--quiet", "main")
    allowed = project.propose(use("acme/known", "else/public"), 2, fork=True)
    project.say(f"/fleet approve {allowed}", number=2)
    prying = project.propose(use("acme/known", "acme/private"), 2)
    project.say(f"/fleet approve {prying}", number=2)
    assert "cannot fetch commit" in project.verdict(prying)["output"]["summary"]
    project.repository.git("checkout", "--quiet", "main")
    own = project.propose(use("acme/known", "acme/unlisted"), 3)
    assert "private_submodules" in project.verdict(own)["output"]["summary"], "nor a branch, unless it is listed"
    assert [run["source"]["commit"] for run in project.runs()[1:]] == [allowed]


def test_no_credential_reaches_an_agent_a_log_or_the_disk(hub, host, play):
    agent = play("gpu")
    project = host(PROJECT | {"fleet.toml": PROJECT["fleet.toml"].replace("cpu", "sm_90")})
    project.propose({"a": ""})
    (shard,) = wait_for(lambda: agent.sync()["granted"], "a shard")
    manifest = hub.cluster.get(f"/snapshots/{shard['snapshot']}")
    assert [file["path"] for file in manifest["files"]] == ["a", "fleet.toml", "ops.py"]
    files = [*hub.cluster.folder.glob("*.log"), *(hub.cluster.folder / "coordinator/git").glob("*/[cF]*")]
    seen = json.dumps(shard) + "".join(path.read_text() for path in files)
    assert hub.github.tokens
    assert not [secret for secret in (*hub.github.tokens, SECRET, "x-access-token", "PRIVATE KEY") if secret in seen]
