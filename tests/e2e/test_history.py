"""Histories, and bisection."""

import random
import re

import pytest

from tests.support.configs import CPU_ONLY, sleepers, timed_op
from tests.support.played_agent import call
from tests.support.schemas import validate
from tests.web.browser import run_in_browser


def named(project):
    return f'[project]\nname = "{project}"\n'


@pytest.fixture
def record(cluster, play, project, request):
    """Stores a run of one commit, with the time and driver that a played card reports."""
    agent = play("gpu")
    first = cluster.submit(project({"fleet.toml": named(request.node.name) + timed_op("f", {"min_effect": 0.02})}))
    snapshot = cluster.fleetctl("cancel", first, "--json").json["snapshot"]
    noise = random.Random(1)

    def record(number, microseconds, driver="580.1", product="H100", branch="main", repository=""):
        source = {"commit": f"c{number}", "branch": branch, "committed_at": number, "repository": repository}
        call(cluster, "POST", "/runs", {"snapshot": snapshot, "config": "fleet.toml", "source": source})
        (shard,) = agent.sync()["granted"]
        processes = [[microseconds * noise.gauss(1, 0.007)] for _ in range(3)]
        recording = {"name": "n=8", "platform": {"product": product, "driver": driver}, "processes": processes}
        benchmarks = [{"name": name, "head": {"median": microseconds}} for name in ("n=4", "n=8")]
        report = {"token": shard["token"], "attempt": shard["cells"][0]["attempt"], "recordings": [recording]}
        report["result"] = {"status": "passed", "cases": 1, "benchmarks": benchmarks}
        assert cluster.request("POST", "/agent/reports", {"session": agent.session, "reports": [report]})[0] == 200

    record.history = lambda *flags: cluster.fleetctl("history", "--project", request.node.name, *flags)
    return record


def test_a_step_blames_its_commit_and_a_new_driver_blames_none(record):
    for number in random.Random(2).sample(range(36), 36):  # Runs need not come in the order of their commits.
        slowed = 100 * (1.05 if number >= 10 else 1)
        record(number, slowed * (1.2 if number >= 22 else 1), driver="590.2" if number >= 22 else "580.1")
    history = record.history("--json").json
    validate(history, "benchmarks.schema.json#/$defs/history")
    ((old, new),) = [series["segments"] for series in history["series"]]
    assert [point["commit"] for point in old["points"] + new["points"]] == [f"c{number}" for number in range(36)]
    (step,) = old["changes"]
    assert (step["previous_commit"], step["commit"], step["change"]) == ("c9", "c10", pytest.approx(0.05, abs=0.015))
    assert (new["differences"], new["changes"], old["creep"], new["creep"]) == (
        ["driver 580.1 -> 590.2"],
        [],
        None,
        None,
    )
    assert "at c10, after c9" in record.history().out


def test_creep_is_found_and_cards_and_branches_have_series_of_their_own(record):
    for number in range(30):
        record(number, 100 * 1.003**number)
    record(30, 500, product="T4")
    record(31, 500, branch="feature")
    series = {(each["product"], each["branch"]): each["segments"] for each in record.history("--json").json["series"]}
    assert series.keys() == {("H100", "main"), ("T4", "main"), ("H100", "feature")}
    (segment,) = series["H100", "main"]
    assert (segment["changes"], segment["creep"]) == ([], pytest.approx(1.003**29 - 1, abs=0.015))
    latest = record.history("--json", "--branch", "main", "--limit", 2).json["series"][0]["segments"][0]["points"]
    assert [point["commit"] for point in latest] == ["c28", "c29"]
    for skip, commits, has_earlier in ((27, ["c1", "c2"], True), (28, ["c0", "c1"], False)):
        (page,) = record.history("--json", "--branch", "main", "--limit", 2, "--skip", skip).json["series"]
        assert ([each["commit"] for each in page["segments"][0]["points"]], page["has_earlier"]) == (
            commits,
            has_earlier,
        )


def test_a_history_is_read_in_the_order_of_time_in_the_terminal_and_in_a_browser(record, cluster, request):
    for number in range(125):
        is_upgraded = 100 <= number < 106
        time = 100 * (1.2 if number >= 12 else 1) * (1.5 if is_upgraded else 1) * (1.25 if number >= 100 else 1)
        record(number, time, driver="590" if is_upgraded else "580")
    shown = record.history().out
    assert re.search(r"earlier runs.*580 -> 590.*590 -> 580.*one of the 7 commits after c99, up to c106", shown, re.S)
    assert "at c12, after c11" in record.history("--skip", 80).out
    for number in range(24):
        record(
            number, 100 * (1.2 if number % 2 else 1) * (1.15 if number >= 12 else 1), f"5{number % 2}", branch="turns"
        )
        slowed = 100 * (1.25 if number >= 10 else 1) * (1.3 if number >= 22 else 1)
        record(number, slowed, "590" if number >= 8 else "580", branch="steps")
    record(0, 100, branch="flat")
    run_in_browser("history", cluster, project=request.node.name)


def test_repositories_that_share_a_name_have_a_history_each(record, cluster, repository, request):
    for number, name in enumerate(["one", "two", "one", "two"]):
        record(number, 100, repository=f"example/{name}")

    def commits(outcome):
        ((segment,),) = [series["segments"] for series in outcome.json["series"]]
        return [point["commit"] for point in segment["points"]]

    assert commits(record.history("--json", "--repository=example/one")) == ["c0", "c2"]
    latest = record.history("--json")
    assert (commits(latest), "this is the history of example/two" in latest.err) == (["c1", "c3"], True)
    repository.commit({"fleet.toml": named(request.node.name) + timed_op("f")})
    repository.git("remote", "add", "origin", "git@github.com:Example/One.git")
    assert commits(cluster.fleetctl("history", repository.folder, "--json")) == ["c0", "c2"]


def test_recordings_that_are_no_times_are_refused(cluster, play, project):
    agent = play("gpu")
    cluster.submit(project({"fleet.toml": timed_op("f")}))
    (shard,) = agent.sync()["granted"]
    passed = {"status": "passed", "cases": 1}
    for processes in ([], [[]], [[1, 0]]):
        assert agent.report(shard, result=passed, recordings=[{"name": "n=8", "processes": processes}])[0] == 400
    assert agent.report(shard, result={**passed, "benchmarks": [{"name": "n=8", "verdict": "slower"}]})[0] == 400


def test_only_clean_commits_of_a_branch_enter_and_a_new_compiler_starts_a_segment(fleetctl, repository, tmp_path):
    def run(*arguments, **options):
        assert fleetctl("run", repository.folder, *arguments, **options).code == 0

    first = repository.commit({"fleet.toml": named("real") + CPU_ONLY + timed_op("f"), "ops.py": sleepers(f=1)})
    run("--junit", repository.folder / "junit.xml")
    second = repository.commit({"ops.py": sleepers(f=2)})
    compiler = tmp_path / "c++"
    compiler.write_text("#!/bin/sh\necho 'c++ 99.0'\n")
    compiler.chmod(0o755)
    run(env={"CXX": str(compiler)})
    repository.commit({})
    run("--set", "ops.f.module=ops:double")
    repository.git("checkout", "--quiet", "--detach")
    run()
    repository.write({"untracked.py": ""})
    run("--branch", "main")

    (series,) = fleetctl("history", repository.folder, "--json").json["series"]
    assert [[point["commit"] for point in each["points"]] for each in series["segments"]] == [[first], [second]]
    assert series["segments"][1]["differences"][0].endswith("-> c++ 99.0")


def test_commits_of_one_second_are_in_the_order_of_their_descent(fleetctl, repository):
    files = {"fleet.toml": named("rebased") + CPU_ONLY + timed_op("f"), "ops.py": sleepers(f=1)}
    commits = [repository.commit(files | {"n": str(number)}, seconds_later=0) for number in range(3)]
    for commit in reversed(commits):
        repository.git("checkout", "--quiet", commit)
        assert fleetctl("run", repository.folder, "--branch", "main").code == 0
    (series,) = fleetctl("history", repository.folder, "--json").json["series"]
    points = series["segments"][0]["points"]
    assert [(point["commit"], point["committed_at"]) for point in points] == [(each, 1_700_000_000) for each in commits]


def plant(repository, count, ops_at):
    config = CPU_ONLY + timed_op("steady") + timed_op("f")
    return [
        repository.commit({"fleet.toml": config, "ops.py": ops_at(number), "n.txt": str(number)}, f"Change {number}")
        for number in range(count + 1)
    ]


def test_bisect_finds_a_slowdown_among_32_commits_past_a_broken_one(cluster, repository):
    cluster.start_agent("a", "--device", "cpu")
    commits = plant(repository, 32, lambda n: "syntax error" if n == 16 else sleepers(steady=4, f=20 if n >= 21 else 4))
    outcome = cluster.fleetctl("bisect", commits[0], "main", repository.folder, "--json")
    validate(outcome.json, "benchmarks.schema.json#/$defs/bisection")
    assert (outcome.code, outcome.json["commit"], outcome.json["op"]) == (0, commits[21], "f"), outcome
    assert outcome.json["benchmark"]["verdict"] == "slower"
    assert len(outcome.json["runs"]) <= 9
    assert f"{commits[16][:12]}  skipped" in outcome.err
    assert "Change 21" in outcome.err
    assert (repository.git("status", "--short"), repository.git("rev-parse", "HEAD")) == ("", commits[32])


def test_bisect_blames_no_commit_without_proof(fleetctl, repository):
    commits = plant(repository, 3, lambda n: "syntax error" if n == 2 else sleepers(steady=4, f=20 if n >= 2 else 4))

    def bisect(good, bad):
        return fleetctl("bisect", commits[good], commits[bad], repository.folder, "--op", "f", "--json")

    hidden = bisect(0, 3)
    assert (hidden.code, hidden.json["commit"], hidden.json["suspects"]) == (3, None, commits[2:])
    unchanged = bisect(0, 1)
    assert (unchanged.code, "no benchmark is slower" in unchanged.json["reason"]) == (3, True)
    backwards = bisect(3, 0)
    assert (backwards.code, "must be an ancestor" in backwards.err) == (2, True)


def test_bisect_leaves_out_commits_that_do_not_descend_from_the_good_one(fleetctl, repository):
    repository.commit({"fleet.toml": CPU_ONLY + timed_op("f"), "ops.py": sleepers(f=20)})
    repository.git("checkout", "--quiet", "-b", "faster")
    good = repository.commit({"ops.py": sleepers(f=4)})
    repository.git("checkout", "--quiet", "main")
    for number in range(3):
        repository.commit({"README": str(number)})
    repository.git("merge", "--quiet", "--no-edit", "faster")
    culprit = repository.commit({"ops.py": sleepers(f=21)})
    assert fleetctl("bisect", good, "main", repository.folder, "--json").json["commit"] == culprit
