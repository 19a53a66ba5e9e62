"""What the dashboard is told, and what it makes of it, over a sample fleet.

With SCREENSHOTS set to a folder, the browser saves each view there, in both themes and on a phone.
"""

import pytest

from tests.support.configs import op
from tests.support.played_agent import call
from tests.support.programs import Cluster
from tests.web.browser import run_in_browser
from tests.web.sample_fleet import COMMITS, ROPE_BREAKS, SampleFleet, commit_id


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("sample"), "--lease-seconds=3600") as cluster:
        yield SampleFleet(cluster)


def get(cluster, route, query="", **values):
    status, reply = call(cluster, "GET", route, query=query, **values)
    assert status == 200, reply
    return reply


def ages(cluster, run):
    cells = get(cluster, "/runs/{id}/matrix", id=run)["cells"]
    return {(cell["op"], cell.get("age")) for cell in cells if cell["status"] == "failed"}


def test_runs_are_filtered_and_carry_their_tally(sample):
    def listed(query):
        return [run["id"] for run in get(sample.cluster, "/runs", "?limit=99&" + query)["runs"]]

    assert listed("pull=482") == listed("branch=faster-softmax") == [sample.pull_request]
    failed = [sample.runs[number] for number in (23, 22, 21, 20, 6, 5)]
    assert listed("repository=example/kernels&project=sample&branch=main&status=failed") == failed
    assert listed("repository=example") == listed("project=%27") == []
    assert get(sample.cluster, "/runs", "?limit=1")["runs"][0]["tally"] == {"failed": 8, "passed": 112}
    assert "did you mean 'failed'" in sample.cluster.request("GET", "/runs?status=faild")[1]["error"]
    (project,) = get(sample.cluster, "/projects")["projects"]
    branches = ["faster-softmax", "main"]
    assert project.pop("sources") == [{"repository": "example/kernels", "branches": branches}]
    assert project == {"name": "sample", "repositories": ["example/kernels"], "branches": branches}


def test_a_failure_is_new_or_old_by_the_base_or_else_by_the_commit_before(sample):
    assert ages(sample.cluster, sample.pull_request) == {("softmax", "new"), ("attention", "new"), ("rope", "old")}
    assert ages(sample.cluster, sample.runs[ROPE_BREAKS]) == {("rope", "new")}
    assert ages(sample.cluster, sample.runs[ROPE_BREAKS + 1]) == {("rope", "old")}


def test_the_other_replies_fit_their_schemas_and_agree(sample):
    cluster, run = sample.cluster, sample.runs[ROPE_BREAKS]
    grid = get(cluster, "/grid", "?project=sample&branch=main&limit=5")["runs"]
    assert [each["commit"] for each in grid] == [commit_id(COMMITS - 1 - age) for age in range(5)]
    assert [each["ops"]["rope"] for each in grid] == ["failed"] * 4 + ["passed"]
    broken = next(cell for cell in get(cluster, "/runs/{id}/matrix", id=run)["cells"] if cell["status"] == "failed")
    details = get(cluster, "/runs/{id}/cells/{cell}", id=run, cell=broken["id"])
    assert [past["status"] for past in details["history"]] == ["failed"] + ["passed"] * ROPE_BREAKS
    attempt = details["attempts"][0]["id"]
    assert get(cluster, "/runs/{id}/attempts/{attempt}/log", id=run, attempt=attempt)["open"] is False
    for route in (f"cells/{broken['id']}", f"attempts/{attempt}/log"):
        assert cluster.request("GET", f"/runs/{run + 1}/{route}")[0] == 404
    shards = get(cluster, "/runs/{id}/shards", id=run)["shards"]
    assert (sum(each["cells"] for each in shards), sum(each["failed"] for each in shards)) == (120, 3)
    assert len(get(cluster, "/runs/{id}/benchmarks", id=run)["cells"]) == 3 * 4
    assert len(get(cluster, "/benchmarks", "?project=sample&branch=main")["benchmarks"]) == 3
    for repository, count in (("example/kernels", 12), ("example/other", 0)):
        assert len(cluster.get(f"/history?project=sample&branch=main&repository={repository}")["series"]) == count
    usage = get(cluster, "/usage")
    assert {(load["devices"], load["cells"], load["p95_wait"]) for load in usage["archs"]} == {(1, 0, 10)}
    assert all(0 < device["busy"] < 0.02 for device in usage["devices"])


def test_every_view_in_a_browser(sample):
    report = sample.cluster.folder / "report.html"
    assert sample.cluster.fleetctl("report", sample.pull_request, "--html", report).code == 0
    commits = {"broken_at": commit_id(ROPE_BREAKS)[:7]}
    run_in_browser("views", sample.cluster, run=sample.pull_request, report=report, **commits)


def test_a_drained_agent_finishes_what_it_holds_and_takes_nothing_until_it_is_resumed(cluster, play, project):
    agent = play("gpu/1")
    folder = project({"fleet.toml": op("a")})
    cluster.submit(folder)
    (held,) = agent.sync()["granted"]
    assert "draining" in cluster.fleetctl("agents", "--drain", "gpu/1").out
    waiting = cluster.submit(folder)
    assert agent.report(held, result={"status": "passed", "cases": 1})[1] == {"ignored": 0}
    agent.post("leave")
    agent = play("gpu/1")
    assert agent.sync()["granted"] == []
    assert "gpu/1 is drained" in cluster.get(f"/runs/{waiting}")["waiting"][0]["reason"]
    assert [(load["devices"], load["cells"]) for load in get(cluster, "/usage")["archs"]] == [(0, 1)]
    cluster.fleetctl("agents", "--resume", "gpu/1")
    assert [shard["run"] for shard in agent.sync()["granted"]] == [waiting]
    assert "there is no agent 'gpu'" in cluster.fleetctl("agents", "--drain", "gpu").err


def test_a_failure_is_as_old_as_the_last_run_makes_it_and_is_reproduced_with_its_overrides(cluster, play, repository):
    agent = play("a")
    repository.commit({"fleet.toml": op("a")})

    def age_of(status, *flags):
        run = cluster.submit(repository.folder, *flags)
        agent.report(agent.sync()["granted"][0], result={"status": status, "cases": 1})
        return run, get(cluster, "/runs/{id}/matrix", id=run)["cells"][0].get("age")

    assert [age_of(status)[1] for status in ("failed", "xfailed", "failed", "failed")] == [None, None, "new", "old"]
    run, _ = age_of("error", "--set", "validation.seed=7")
    cell = get(cluster, "/runs/{id}/matrix", id=run)["cells"][0]["id"]
    assert get(cluster, "/runs/{id}/cells/{cell}", id=run, cell=cell)["reproduce"].endswith(" --set=validation.seed=7")
    assert get(cluster, "/runs/{id}/shards", id=run)["shards"][0]["unanswered"] == 1
