"""Finding the commit at which an op or a test went red."""

import pytest

from tests.support.configs import CPU_ONLY, DOUBLE, op, suite
from tests.support.played_suite import PlayedSuite, result_of
from tests.support.schemas import validate


def plant(repository, last, files_at):
    return [repository.commit({"number": str(n), **files_at(n)}, f"Change {n}") for n in range(last + 1)]


def bisect(fleetctl, *arguments):
    outcome = fleetctl("bisect", *arguments, "--json")
    validate(outcome.json, "benchmarks.schema.json#/$defs/bisection")
    return outcome


def test_an_op_is_followed_past_an_older_failure_and_a_commit_that_fails_in_another_way(cluster, repository):
    def files_at(n):
        body = "raise KeyError" if n == 4 else f"return {3 if n >= 6 else 2} * x"
        ops = DOUBLE + f"def never(x): return x\ndef f(x): {body}"
        return {"fleet.toml": CPU_ONLY + op("never") + op("double") + op("f"), "ops.py": ops}

    cluster.start_agent("a", "--device", "cpu")
    commits = plant(repository, 8, files_at)
    outcome = bisect(cluster.fleetctl, commits[0], "main", repository.folder)
    found = outcome.json
    assert (outcome.code, found["kind"], found["op"], found["commit"]) == (0, "failure", "f", commits[6]), outcome
    assert f"{commits[4][:12]}  skipped  it fails in another way" in outcome.err
    assert "Change 6" in outcome.err

    for name, cause in (("never", "does not pass at the good commit"), ("double", "nothing fails")):
        none = bisect(cluster.fleetctl, commits[0], "main", repository.folder, "--failure", "--op", name)
        assert (none.code, none.json["commit"], cause in none.json["reason"]) == (3, None, True), none


def test_a_test_is_followed_from_a_red_run_to_its_last_pass(cluster, repository):
    def commit(n):
        tests = f"def test_old(): assert {n} < 1\ndef test_sum(): assert {n} < 4"
        return repository.commit({"fleet.toml": CPU_ONLY + suite("unit"), "test_a.py": tests}, f"Change {n}")

    cluster.start_agent("a", "--device", "cpu")
    commits, runs = [], {}
    for n in range(7):
        commits.append(commit(n))
        if n in (0, 2, 6):
            runs[n] = cluster.fleetctl("submit", repository.folder, "--json").json["id"]
    outcome = bisect(cluster.fleetctl, "--run", runs[6], repository.folder, "--test=test_a.py::test_sum", "--confirm=1")
    assert (outcome.json["test"], outcome.json["commit"]) == ("test_a.py::test_sum", commits[4]), outcome
    assert "among 4 commits" in outcome.err
    assert bisect(cluster.fleetctl, "--run", runs[2], repository.folder, "--confirm=1").json["commit"] == commits[1]
    for arguments, cause in (
        (["--run", runs[0]], "no such failure"),
        (["--run", runs[6], "HEAD~1", "HEAD"], "stands in for GOOD and BAD"),
        (["HEAD~1"], "needs the commits GOOD and BAD"),
    ):
        refusal = cluster.fleetctl("bisect", *arguments, cwd=repository.folder)
        assert (refusal.code, cause in refusal.err) == (2, True), refusal


class TestOnAPlayedAgent:
    @pytest.fixture
    def search(self, cluster, play, repository):
        """Bisects four commits, given the status of test "a" by a commit's number and whether it runs alone."""
        played = PlayedSuite(cluster, play, repository)
        commits = [played.change() for _ in range(5)]
        agent = played.agents["sm_90"]

        def search(status_at, *flags):
            process = cluster.fleetctl.start(
                "bisect", commits[0], "main", played.folder, "--arch=sm_90", "--json", *flags
            )
            while process.poll() is None:
                for shard in agent.post("sync", held=[], wait_seconds=0.2)[1]["granted"]:
                    settings = shard["settings"]
                    status = status_at(commits.index(settings["facts"]["commit"]), settings["only_tests"] == ["a"])
                    agent.report(shard, result=result_of({"a": status}))
            found = cluster.fleetctl.finish(process).json
            return found | {"suspects": [commits.index(each) for each in found["suspects"]]}

        return search

    @pytest.mark.parametrize("flags", [[], ["--test=a"]])
    def test_a_test_that_fails_only_after_others_is_run_with_them(self, search, flags):
        found = search(lambda n, is_alone: "failed" if n >= 3 and not is_alone else "passed", *flags)
        assert (found["status"], found["suspects"]) == ("passed", [3])

    def test_a_test_in_quarantine_is_still_red_and_runs_alone(self, search):
        alone = []
        found = search(lambda n, is_alone: alone.append(is_alone) or ("quarantined" if n >= 1 else "passed"))
        assert (found["status"], found["suspects"], alone[:2], set(alone[2:])) == ("passed", [1], [False] * 2, {True})

    def test_no_commit_is_blamed_for_a_flake(self, search):
        at_2 = iter(["failed", "failed", "passed"])
        found = search(lambda n, _: next(at_2) if n == 2 else "failed" if n == 4 else "passed", "--test=a")
        assert (found["commit"], "may be flaky" in found["reason"]) == (None, True)

    def test_a_skip_leaves_two_suspects(self, search):
        found = search(lambda n, _: {2: "skipped", 3: "failed", 4: "failed"}.get(n, "passed"), "--test=a")
        assert (found["commit"], found["suspects"]) == (None, [2, 3])
