"""Flake rates, the age of failures, quarantines and runs of some tests, on played agents."""

import datetime
import json
import os
import subprocess
import xml.etree.ElementTree as ET

import pytest

from tests.support.admin import connect, new_database, new_token
from tests.support.configs import DOUBLE, op, suite
from tests.support.played_agent import call
from tests.support.played_suite import PlayedSuite, result_of
from tests.support.programs import BIN, Cluster
from tests.support.schemas import validate


@pytest.fixture
def played(cluster, play, repository):
    return PlayedSuite(cluster, play, repository)


def in_days(days):
    return str(datetime.datetime.now(datetime.timezone.utc).date() + datetime.timedelta(days))


def failure(message, **more):
    return {"status": "failed", "message": message, **more}


def expire(played, days_ago=0):
    connect(played.cluster).execute(
        "UPDATE test_quarantines SET expires_at = now() - %s * interval '1 day' WHERE project = %s",
        [days_ago, played.name],
    )


def run_in_parts(played, statuses, **members):
    """Lists the tests, reports each part that follows, and returns the names that those held."""
    agent, ran = played.agents["sm_90"], []
    listing = {"status": "not_tested", "tests": [{"name": name} for name in statuses]}
    agent.report(agent.sync()["granted"][0], result=listing, most_parts=9)
    while granted := agent.sync()["granted"]:
        for shard in granted:
            ran += shard["cells"][0]["part"]["tests"]
            agent.finish(
                shard,
                lambda cell: result_of({name: {"status": statuses[name], **members} for name in cell["part"]["tests"]}),
            )
    return ran


class TestRates:
    def test_a_flake_is_a_pass_on_a_retry_or_a_failure_of_code_that_also_passed_on_that_arch(self, played):
        names = ("steady", "retried", "uneven", "broken", "by_arch", "spared")

        def run(*statuses, **options):
            return played.run(dict(zip(names, statuses)), **options)

        run("passed", "flaky", "failed", "passed", "passed", "quarantined")
        run("passed", "passed", "passed", "passed", "passed", "passed")
        run("passed", "passed", "passed", "passed", "failed", "skipped", arch="sm_80")
        played.change()
        run("passed", "passed", "failed", "failed", "passed", "skipped")
        last = run("passed", "flaky", "failed", "failed", "passed", "skipped")
        rates = {("retried", "sm_90"): (2, 4), ("spared", "sm_90"): (1, 2), ("uneven", "sm_90"): (1, 4)}
        assert list(played.flaky().items()) == list(rates.items())

        listing = played.cluster.fleetctl("flaky", played.folder, "--limit=1", "--json").json
        validate(listing, "flaky.schema.json#/$defs/flaky_tests")
        (worst,) = listing["tests"]
        assert (listing["test_count"], worst["rate"], worst["passed_on_retry"], worst["latest"]["run"]) == (
            3,
            0.5,
            2,
            last,
        )
        played.quarantine("une?en")
        rows = played.cluster.fleetctl("flaky", "--project", played.name).out.splitlines()
        assert rows[3].split()[:6] == ["25%", "1", "of", "4", "sm_90", "unit"]
        assert ["quarantined by kernels team" in row for row in rows[1:]] == [False, False, True]
        for narrowed in ("&arch=sm_80", "&op=other", "&branch=other"):
            assert played.flaky(narrowed) == {}
        assert played.flaky("&arch=sm_90&op=unit&branch=main") == rates

        connect(played.cluster).execute("UPDATE runs SET created_at = now() - interval '40 days' WHERE id < %s", [last])
        assert (played.flaky(), played.flaky("&days=50")) == ({("retried", "sm_90"): (1, 1)}, rates)

    @pytest.mark.parametrize(
        "flags",
        [["--test=a"], ["--set=ci.test_timeout=7"], ["--set=build.command=make"]],
        ids=lambda each: each[0],
    )
    def test_a_pass_under_other_conditions_makes_no_flake(self, played, flags):
        played.run({"a": "failed"})
        played.run({"a": "passed"}, *flags)
        assert played.flaky() == {}
        played.run({"a": "passed"})
        assert played.flaky()["a", "sm_90"][0] == 1

    def test_a_quarantined_cards_failures_are_no_flakes(self, played, play):
        played.run({"a": "failed"})
        played.agents["sm_90"].post("leave")
        played.agents["sm_90"] = play("other card")
        played.run({"a": "passed"})
        assert played.flaky() == {("a", "sm_90"): (1, 2)}
        added = played.cluster.fleetctl("quarantine", "add", "sm_90", "cuda:0", "--reason=ECC", "--json")
        assert played.flaky() == {}
        played.cluster.fleetctl("quarantine", "release", added.json["quarantines"][0]["id"])

    def test_what_a_rerun_keeps_counts_once(self, played):
        played.repository.commit({"fleet.toml": played.config + suite("other", "true")})
        agent = played.agents["sm_90"]
        run = played.cluster.submit(played.folder, "--arch=sm_90")
        while agent.work(lambda cell: result_of({"a": "flaky"} if cell["op"] == "unit" else {"b": "failed"})):
            pass
        played.cluster.request("POST", f"/runs/{run}/rerun")
        agent.work(lambda _: result_of({"b": "passed"}))
        assert played.flaky() == {("a", "sm_90"): (1, 1), ("b", "sm_90"): (1, 2)}


class TestAges:
    def ages(self, played, tests, *flags, **options):
        (cell,) = played.cluster.get(f"/runs/{played.run(tests, *flags, **options)}")["cells"]
        return {test["name"]: test["is_new"] for test in cell["tests"] if test["status"] != "passed"}

    def test_each_failure_is_new_or_old_by_the_run_before_on_its_branch_and_arch(self, played):
        first = {"same": failure("off by 0.51"), "other": failure("KeyError: 'a'"), "fresh": "passed"}
        assert self.ages(played, first) == {"same": None, "other": None}
        played.change()
        second = {"same": failure("off by 0.53"), "other": failure("assert 1 == 2"), "fresh": failure("x")}
        assert self.ages(played, second | {"added": failure("x")}) == {
            "same": False,
            "other": True,
            "fresh": True,
            "added": True,
        }
        assert self.ages(played, second | {"added": failure("x", is_new=True)}) == dict.fromkeys(second, False) | {
            "added": True
        }
        assert set(self.ages(played, second, arch="sm_80").values()) == {None}
        assert set(self.ages(played, second, "--branch=other").values()) == {False}

    def test_a_run_of_some_tests_or_with_edits_is_not_the_run_before(self, played):
        played.run({"a": "passed"})
        assert self.ages(played, {"a": failure("x")}, "--test=a") == {"a": True}
        played.repository.write({"code": "edited"})
        assert [self.ages(played, {"a": failure("x")}) for _ in range(2)] == [{"a": True}] * 2

    def test_a_rerun_does_not_make_a_failure_old(self, played):
        played.run({"a": "passed"})
        played.change()
        run = played.cluster.submit(played.folder, "--arch=sm_90")
        run_in_parts(played, {"a": "failed"})
        rerun = played.cluster.request("POST", f"/runs/{run}/rerun")[1]["id"]
        run_in_parts(played, {"a": "failed"})
        assert [played.cluster.get(f"/runs/{each}")["cells"][0]["tests"][0]["is_new"] for each in (run, rerun)] == [
            True
        ] * 2


class TestQuarantines:
    def test_agents_are_told_of_those_in_force_until_they_expire_or_are_lifted(self, played):
        fleetctl = played.cluster.fleetctl
        played.run(dict.fromkeys(["t.py::a_b[1]", "t.py::a_b[2]", "t.py::aXb[1]", "t.py::a_b[10]"], "passed"))
        added = played.quarantine("t.py::a_b[?]", f"--until={in_days(3)}")
        validate(added.json, "flaky.schema.json#/$defs/added_quarantine")
        assert (added.json["matches"], added.err) == (2, "")
        terms = {
            "test": "t.py::a_b[?]",
            "owner": "kernels team",
            "reason": "races",
            "expires_at": in_days(3) + "T23:59:59Z",
        }
        assert played.in_force() == [terms]
        assert played.in_force("--set=project.name=another") == []

        expire(played)
        assert played.in_force() == []
        assert "expired" in fleetctl("test-quarantine", "list", played.folder).out
        played.quarantine("t.py::a_b[?]", owner="another team")
        listing = fleetctl("test-quarantine", "--project", played.name, "--json").json
        validate(listing, "flaky.schema.json#/$defs/test_quarantines")
        assert [(each["owner"], each["is_expired"]) for each in listing["quarantines"]] == [("another team", False)]
        assert [each["owner"] for each in played.in_force()] == ["another team"]

        assert "did you mean 't.py::a_b[?]'" in fleetctl("test-quarantine", "lift", "t.py::a_b[1]", played.folder).err
        assert fleetctl("test-quarantine", "lift", "t.py::a_b[?]", played.folder).code == 0
        assert played.in_force() == []
        log = [each for each in fleetctl("audit", "--json").json["entries"] if each["action"].startswith("test.")]
        assert [each["action"] for each in log[:3]] == ["test.lift", "test.quarantine", "test.quarantine"]
        assert "matches no test" in played.quarantine("t.py::typo").err

    def test_only_a_suites_cell_is_told(self, played):
        played.repository.commit({"fleet.toml": played.config + op("double"), "ops.py": DOUBLE})
        played.quarantine("a")
        assert [len(played.in_force("--op", name)) for name in ("unit", "double")] == [1, 0]

    @pytest.mark.parametrize(
        ("test", "flags", "terms", "cause"),
        [
            ("a", ["--json"], {}, "must expire"),
            ("a", ["--days=0"], {}, "from 1 to 90 days"),
            ("a", ["--days=91"], {}, "from 1 to 90 days"),
            ("a", ["--days=1", "--until=2030-01-01"], {}, "excludes"),
            ("a", ["--until=2027-02-30"], {}, "no date"),
            ("a", ["--until=tomorrow"], {}, "no date"),
            ("a", ["--until=2020-01-01"], {}, "has passed"),
            ("a", ["--until=9999-12-31"], {}, "too far off"),
            ("a", [], {"owner": " "}, "owner must be one line"),
            ("a", [], {"reason": "two\nlines"}, "reason must be one line"),
            ("*::*", [], {}, "whole suites"),
            ("a", ["--days=1", "--project=unnamed"], {}, "project.name"),
        ],
    )
    def test_one_that_lacks_something_is_refused(self, played, test, flags, terms, cause):
        refusal = played.quarantine(test, *flags, **terms)
        assert (refusal.code, cause in refusal.err) == (2, True), refusal
        assert played.in_force() == []

    def test_it_takes_a_submitter_of_the_project_who_is_not_held_to_a_pool(self, played):
        cluster = played.cluster
        body = {"project": played.name, "test": "a", "owner": "o", "reason": "r", "days": 1}
        own = new_token(cluster, "submitter", None, "--project", played.name)
        status, reply = call(cluster, "POST", "/test-quarantines", body, own)
        assert status == 201, reply

        def lift(token, project=played.name):
            query = "?project=" + project.replace(" ", "%20")
            return call(cluster, "DELETE", "/test-quarantines/{id}", None, token, query, id=reply["quarantine"]["id"])[
                0
            ]

        stranger = new_token(cluster, "submitter", None, "--project", "another")
        for token in (new_token(cluster, "reader"), stranger, new_token(cluster, "submitter", None, "--pool", "forks")):
            assert (call(cluster, "POST", "/test-quarantines", body, token)[0], lift(token)) == (403, 403)
        for route in ("/test-quarantines", "/flaky-tests"):
            assert call(cluster, "GET", route, None, stranger, "?project=" + played.name.replace(" ", "%20"))[0] == 403
        assert (lift(stranger, "another"), lift(own), lift(own)) == (404, 200, 404)

    @pytest.mark.parametrize("is_split", [False, True])
    def test_a_rerun_keeps_no_pass_that_rests_on_one_that_has_ended(self, played, is_split):
        cluster, agent = played.cluster, played.agents["sm_90"]
        played.quarantine("a")
        run = cluster.submit(played.folder, "--arch=sm_90")
        statuses = {"a": "quarantined", "b": "passed"}
        run_in_parts(played, statuses) if is_split else agent.work(lambda _: result_of(statuses))
        assert "no cell that running again could change" in cluster.request("POST", f"/runs/{run}/rerun")[1]["error"]
        expire(played)
        rerun = cluster.request("POST", f"/runs/{run}/rerun")[1]["id"]
        assert sorted(run_in_parts(played, {"a": "failed", "b": "passed"})) == ["a", "b"]
        assert cluster.get(f"/runs/{rerun}")["status"] == "failed"

    def test_a_backup_holds_them_and_retention_takes_only_those_that_expired_long_ago(self, played, tmp_path):
        cluster = played.cluster
        played.quarantine("old")
        expire(played, days_ago=40)
        played.quarantine("in force")
        assert cluster.admin("backup", tmp_path / "dump").code == 0
        url = new_database(cluster, "restored")
        assert cluster.admin("--database", url, "restore", tmp_path / "dump").code == 0
        (tmp_path / "second").mkdir()
        with Cluster(tmp_path / "second", "--database", url) as second:
            for days, kept in ((50, ["in force", "old"]), (30, ["in force"])):
                assert second.admin("--database", url, "prune", f"--keep-days={days}").code == 0
                listing = second.fleetctl("test-quarantine", "list", played.folder, "--json").json
                assert [each["test"] for each in listing["quarantines"]] == kept


class TestNamedTests:
    def test_the_run_holds_only_suites_times_nothing_and_stands_for_nothing(self, played):
        cluster = played.cluster
        timed = suite("timed", "true", timings="{output}/times.json")
        played.repository.commit({"fleet.toml": played.config + timed + op("double"), "ops.py": DOUBLE})
        run = cluster.submit(played.folder, "--arch=sm_90", "--test", "[a,b]", "--test=c")
        result = result_of({"[a,b]": {"status": "passed"}, "c": {"status": "passed"}})
        while shards := played.agents["sm_90"].work(lambda _: result):
            assert [(each["settings"]["only_tests"], each["settings"]["benchmarks"]["skip"]) for each in shards] == [
                (["[a,b]", "c"], True)
            ]
        report = cluster.get(f"/runs/{run}")
        assert (report["status"], [cell["op"] for cell in report["cells"]]) == ("passed", ["unit", "timed"])
        assert report["notices"] == ["the verdict covers only 2 tests: [a,b], c"]
        assert cluster.get(f"/grid?project={played.name.replace(' ', '%20')}&branch=main")["runs"] == []
        assert "ran only some tests" in cluster.fleetctl("baseline", "pin", "release", run).err
        for flags, cause in ((["--op=double", "--test=a"], "no suite is chosen"), (["--test", " "], "not empty")):
            refusal = cluster.fleetctl("submit", played.folder, *flags)
            assert (refusal.code, cause in refusal.err) == (2, True), refusal

    def test_a_stage_that_they_need_runs_whole(self, played):
        played.repository.commit({"fleet.toml": played.config + suite("later", needs=["unit"])})
        played.cluster.submit(played.folder, "--arch=sm_90", "--op=later", "--test=a")
        shards = [played.agents["sm_90"].work()[0] for _ in range(2)]
        assert [(each["cells"][0]["op"], each["settings"]["only_tests"]) for each in shards] == [
            ("unit", []),
            ("later", ["a"]),
        ]

    @pytest.mark.parametrize("name", ['t.py::a[it\'s $HOME; `id` \\ "*"]', "-k two\nlines\t\x1b[0m 'é'"])
    def test_a_failed_tests_command_gives_a_shell_its_name_unchanged(self, played, name):
        run = played.run({name: failure("x"), "fine": "passed"})
        broken, fine = played.cluster.await_run(run).cell()["tests"]
        assert "reproduce" not in fine
        assert f"$ {broken['reproduce']}\n" in played.cluster.fleetctl("status", run).out
        command = broken["reproduce"].replace("fleetctl run", "fleetctl submit --detach")
        environment = played.cluster.fleetctl.environment | {"PATH": f"{BIN}:{os.environ['PATH']}"}
        subprocess.run(["bash", "-c", command], cwd=played.folder, env=environment, check=True)
        assert played.agents["sm_90"].work()[0]["settings"]["only_tests"] == [name]


def test_every_report_shows_ages_output_commands_and_quarantines(played, tmp_path):
    reason = "see <b>[the log](x)</b> @everyone"
    played.quarantine("shaky*", f"--until={in_days(2)}", reason=reason)
    (terms,) = played.in_force()
    played.run({"known": failure("assert 1 == 2"), "fresh": "passed", "shaky": "passed"})
    played.change()
    fresh = failure("assert 3 == 4", output="said aloud\n", trace="t.py:7: in helper")
    shaky = {"status": "quarantined", "message": "lost a race", "quarantine": terms}
    run = played.run({"known": failure("assert 1 == 2"), "fresh": fresh, "shaky": shaky})

    files = {name: tmp_path / name for name in ("junit", "sarif", "summary")}
    in_actions = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(files["summary"])}
    text = played.cluster.fleetctl(
        "status", run, "--junit", files["junit"], "--sarif", files["sarif"], env=in_actions
    ).out
    alone = "fleetctl run --op=unit --dtype=float32 --arch=sm_90 --test=fresh"
    quarantine = f"quarantined by kernels team until {in_days(2)}: {reason}"
    assert (
        text.index("failed     fresh (new)")
        < text.index("failed     known (old)")
        < text.index("failed in quarantine: shaky")
    )
    summary = files["summary"].read_text()
    for report in (text, summary):
        assert [each for each in ("| said aloud", "| t.py:7: in helper", alone, quarantine) if each not in report] == []
    assert [each for each in ("`fresh` (**new**)", "`known` (**old**)", f"`{quarantine}`") if each not in summary] == []

    junit = ET.parse(files["junit"]).getroot()
    assert [junit.get(counter) for counter in ("tests", "failures", "skipped")] == ["3", "2", "1"]
    cases = {case.get("name"): case for case in junit.iter("testcase")}
    properties = {each.get("name"): each.get("value") for each in cases["fresh"].iter("property")}
    assert properties.pop("suite_history").startswith("red on main since ")
    assert (properties, cases["fresh"].findtext("system-out")) == ({"age": "new", "reproduce": alone}, "said aloud\n")
    assert cases["shaky"].find("skipped").get("message") == quarantine
    results = json.loads(files["sarif"].read_text())["runs"][0]["results"]
    assert [(each["ruleId"], each["level"]) for each in results] == [("failed", "error")] * 2 + [
        ("quarantined", "warning")
    ]
    validate(played.cluster.await_run(run).json, "report.schema.json")
    (listed,) = call(played.cluster, "GET", "/runs/{id}/matrix", id=run)[1]["quarantined"]
    assert (listed["test"], listed["quarantine"]) == ("shaky", terms)
