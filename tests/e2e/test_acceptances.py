"""What an acceptance of regressions covers, on played cards."""

import pytest

from tests.e2e.test_upkeep import copy_to_old_schema, serving
from tests.support.configs import timed_op
from tests.support.played_agent import call


def slower(**changes):
    benchmarks = [
        {"name": name, "verdict": "slower", "change": change, "interval": [change - 0.005, change + 0.005]}
        | {side: {"median": 1} for side in ("base", "head")}
        for name, change in changes.items()
    ]
    return {"status": "failed", "regressed": True, "cases": 1, "benchmarks": benchmarks}


def less_accurate(worst_error):
    return slower() | {"worst_error": worst_error, "accuracy": {"regressed": True, "base_worst_error": 0.01}}


def report(agent, result):
    (shard,) = agent.sync()["granted"]
    news = {"token": shard["token"], "attempt": shard["cells"][0]["attempt"], "result": result}
    status, reply = agent.cluster.request("POST", "/agent/reports", {"session": agent.session, "reports": [news]})
    assert status == 200, reply


@pytest.fixture
def two_cards(cluster, play, project):
    hopper, ampere = play("hopper"), play("ampere", arch="sm_80")
    run = cluster.submit(project({"fleet.toml": timed_op("f")}), "--arch=sm_90", "--arch=sm_80")
    return run, hopper, ampere


def accept(cluster, run):
    return call(cluster, "POST", "/runs/{id}/accept", id=run)


def test_a_regression_that_comes_later_blocks_until_it_is_accepted_too(cluster, two_cards):
    run, hopper, ampere = two_cards
    assert accept(cluster, run) == (409, {"error": "the run has no regression to accept"})
    report(hopper, slower(a=0.03))
    assert accept(cluster, run)[0] == 200
    report(ampere, slower(a=3))
    ended = cluster.get(f"/runs/{run}")
    excuses = {cell["arch"]: cell["excuse"] for cell in ended["cells"]}
    assert (ended["status"], excuses) == ("failed", {"sm_90": "accepted by admin", "sm_80": ""})
    assert accept(cluster, run)[1]["status"] == "passed"


@pytest.mark.parametrize(
    ("seen", "then", "excuse"),
    [
        (slower(a=0.03), slower(a=0.04), "accepted by admin"),
        (slower(a=0.03), slower(a=0.1), ""),
        (slower(a=0.03), slower(a=0.03, b=0.03), ""),
        (slower(a=0.03), less_accurate(0.01), ""),
        (less_accurate(0.4), less_accurate(0.41), "accepted by admin"),
        (less_accurate(0.4), less_accurate(0.9), ""),
    ],
    ids=["alike", "worse", "another", "accuracy", "as_inaccurate", "less_accurate"],
)
def test_a_rerun_is_excused_only_what_was_seen(cluster, two_cards, seen, then, excuse):
    run, hopper, ampere = two_cards
    report(hopper, seen)
    report(ampere, {"status": "error", "reason": "no verdict"})
    assert accept(cluster, run)[1]["status"] == "incomplete"
    again = cluster.fleetctl("rerun", run, "--detach", "--json").json["id"]
    assert f"run {again} has taken this one's place" in accept(cluster, run)[1]["error"]
    report(hopper, then)
    (cell,) = [each for each in cluster.get(f"/runs/{again}")["cells"] if each["arch"] == "sm_90"]
    assert (cell["regressed"], cell["excuse"]) == (True, excuse)


def test_an_acceptance_from_before_the_upgrade_covers_what_its_run_had_shown(cluster, two_cards, tmp_path):
    run, hopper, ampere = two_cards
    report(hopper, slower(a=0.03))
    report(ampere, less_accurate(0.4))
    accept(cluster, run)
    url, cursor = copy_to_old_schema(cluster, 8)
    with serving(tmp_path, url) as upgraded:
        assert upgraded.get(f"/runs/{run}")["status"] == "passed"
        cursor.execute("SELECT accepted FROM runs WHERE id = %s", [run])
        covered = {(each["arch"], each["benchmark"], each["size"]) for each in cursor.fetchone()[0]}
        assert covered == {("sm_90", "a", 0.03), ("sm_80", None, 0.4)}


def test_an_acceptance_is_refused_if_another_regression_has_come_since_its_giver_looked(cluster, two_cards):
    run, hopper, ampere = two_cards
    report(hopper, slower(a=0.03))
    seen = cluster.get(f"/runs/{run}")["revision"]
    report(ampere, slower(a=3))
    assert call(cluster, "POST", "/runs/{id}/accept", id=run, query=f"?revision={seen}")[0] == 409
    seen = cluster.get(f"/runs/{run}")["revision"]
    assert call(cluster, "POST", "/runs/{id}/accept", id=run, query=f"?revision={seen}")[1]["status"] == "passed"


@pytest.mark.parametrize(
    "gap",
    [
        {"benchmarks": [*slower(a=0.03)["benchmarks"], {"name": "b", "reason": "its times are NaN"}]},
        {"survey": {"falls_short": True}},
    ],
    ids=["untimed", "skipped"],
)
def test_an_acceptance_does_not_pass_what_was_not_tested_in_the_same_cell(cluster, two_cards, gap):
    run, hopper, ampere = two_cards
    report(hopper, slower(a=0.03))
    report(ampere, slower(a=0.03) | gap)
    accepted = accept(cluster, run)[1]
    excuses = {cell["arch"]: cell["excuse"] for cell in accepted["cells"]}
    assert (accepted["status"], excuses) == ("failed", {"sm_90": "accepted by admin", "sm_80": ""})
