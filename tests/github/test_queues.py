"""Merge queues and stacks, in which one check can let several pull requests in."""

from tests.github.hub import PROJECT
from tests.support.configs import CPU_ONLY, DOUBLE, op, sleepers, timed_op

REPOSITORIES = '[[repositories]]\nname = "acme/stacked"\npull_request_bases = ["!refs/heads/layer*"]\n'
ONLY_NEW = '[policies]\nfail_on = "new"\n'
BROKEN = {"ops.py": DOUBLE + "def double(x): return x"}
TWO_OPS = CPU_ONLY + op("double", paths=["ops.py"]) + op("sound", module="sound:double", reference="sound:reference")


def enqueue(project, *numbers):
    """The commits of their groups, each behind the one before."""
    groups = []
    for number in numbers:
        groups.append(project.queue(number, groups[-1]["head_sha"] if groups else "main"))
        project.send("merge_group", {"action": "checks_requested", "merge_group": groups[-1]})
    return [group["head_sha"] for group in groups]


def conclusions(project, commits):
    return [project.verdict(commit)["conclusion"] for commit in commits]


def test_a_group_answers_for_the_entries_ahead(host, agent):
    project = host({"fleet.toml": ONLY_NEW + TWO_OPS, "ops.py": DOUBLE, "sound.py": DOUBLE})
    project.change_pull(BROKEN, 1)
    project.change_pull({"README": ""}, 2)
    assert conclusions(project, enqueue(project, 1, 2)) == ["failure", "failure"]
    assert [run["base"]["commit"] for run in project.runs()] == [project.first] * 2


def test_an_acceptance_covers_its_own_entry_and_no_other(host, agent):
    config = CPU_ONLY + timed_op("f") + timed_op("g", module="other:g")
    project = host({"fleet.toml": config, "ops.py": sleepers(f=4), "other.py": sleepers(g=4)})
    changes = {1: {"ops.py": sleepers(f=20)}, 2: {"a": ""}, 3: {"ops.py": sleepers(f=21)}}
    heads = {number: project.change_pull(files, number) for number, files in changes.items()}
    heads[4] = project.change_pull({"other.py": sleepers(g=20)}, 4)
    assert project.say(f"/fleet accept {heads[1]}") == "confused", "nobody has seen a regression yet"
    for number in (1, 4):
        project.tell_of_pull(number=number)
        assert project.verdict(heads[number])["conclusion"] == "failure"
        assert project.say(f"/fleet accept {heads[number]}", number=number) == "+1"
    assert conclusions(project, enqueue(project, 1, 2)) == ["success", "success"]
    assert conclusions(project, enqueue(project, 3, 4)) == ["failure", "failure"]


def test_a_regression_that_only_the_queue_shows_blocks_and_can_then_be_accepted(host, agent):
    config = CPU_ONLY + timed_op("f") + timed_op("g", when=["merge_group"])
    project = host({"fleet.toml": config, "ops.py": sleepers(f=4, g=4)})
    commit = project.propose({"ops.py": sleepers(f=20, g=20)})
    for conclusion in ("failure", "success"):
        project.verdict(commit)
        assert project.say(f"/fleet accept {commit}") == "+1"
        project.commit_to("refs/heads/main", {conclusion: ""})
        assert conclusions(project, enqueue(project, 1)) == [conclusion]


def test_a_layer_of_a_stack_is_held_to_the_stacks_target(host, agent):
    project = host(PROJECT | {"fleet.toml": TWO_OPS, "sound.py": DOUBLE}, "acme/stacked")
    lower = project.commit_to("refs/heads/layer", BROKEN | {"fleet.toml": ONLY_NEW + TWO_OPS})
    project.repository.git("update-ref", "refs/pull/1/head", lower)
    upper = project.propose({"README": ""}, base={"ref": "layer"})
    project.hub.settle()
    assert project.checks(upper) == [], "it is opened before it joins the stack"
    project.repository.pulls[1]["stack"] = {"base": {"ref": "main", "sha": project.first}, "size": 2, "position": 2}
    project.tell_of_pull("stacked")
    assert project.verdict(upper)["conclusion"] == "failure"
    assert project.runs()[0]["base"]["commit"] == project.first
