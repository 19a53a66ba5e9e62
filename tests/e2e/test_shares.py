"""Who is served next, on a device that everyone wants."""

from collections import Counter

import pytest

from tests.support.admin import new_token
from tests.support.configs import CPU_ONLY, DOUBLE, op, sleepers, timed_op
from tests.support.played_agent import PASSED
from tests.support.programs import fetch, wait_for


@pytest.fixture
def submit(cluster, project, request):
    def submit_as(person, name, *flags):
        config = f'[project]\nname = "{request.node.name}-{name}"\n' + "".join(op(f"op{i}") for i in range(120))
        folder = project({"fleet.toml": config, "ops.py": DOUBLE})
        as_person = {"FLEET_TOKEN": tokens.setdefault(person, tokens.get(person) or new_token(cluster, "submitter"))}
        return cluster.fleetctl("submit", folder, "--detach", "--json", *flags, env=as_person).json["id"]

    tokens = {}
    return submit_as


def serve(agent, shards):
    """The run of each shard in turn. Every cell takes what it was expected to."""
    return [agent.work(lambda _: {**PASSED, "seconds": 5})[0]["run"] for _ in range(shards)]


def test_higher_priorities_lead_and_the_lowest_is_not_starved(cluster, play, submit):
    agent = play("gpu")
    nightly, pull = submit("a", "p", "--priority=nightly"), submit("a", "p")
    order = serve(agent, 27)
    assert (order[0], Counter(order)) == (pull, {pull: 24, nightly: 3})
    queue = submit("a", "p", "--priority=merge_queue")
    assert set(serve(agent, 20)) == {queue}

    cluster.request("POST", f"/runs/{nightly}/cancel")
    assert cluster.fleetctl("rerun", nightly, "--detach", "--json").json["priority"] == "nightly"
    assert "did you mean 'nightly'" in cluster.fleetctl("rerun", nightly, "--priority=nighly").err


def test_projects_share_equally_and_people_within_them_however_many_runs_they_have(play, submit):
    agent = play("gpu")
    first, second, colleague, other = submit("a", "big"), submit("a", "big"), submit("b", "big"), submit("c", "small")
    served = Counter(serve(agent, 40))
    assert [served[run] for run in (first, second, colleague, other)] == [10, 0, 10, 20]


def test_past_durations_put_the_longest_cell_first(cluster, play, project):
    agent = play("gpu")
    config = '[project]\nname = "timed"\n' + "".join(op(name) for name in ("a", "b", "c", "slow"))
    folder = project({"fleet.toml": config, "ops.py": DOUBLE})
    places = []
    for _ in range(2):
        run = cluster.submit(folder)
        while agent.work(lambda cell: {**PASSED, "seconds": 2 if cell["op"] == "slow" else 0.1}):
            pass
        places.append([attempt["op"] for attempt in cluster.attempts(run)].index("slow"))
    assert places == [3, 0]


def test_cells_that_are_handed_back_or_meet_a_pause_wait_and_count_for_the_autoscaler(cluster, play, submit):
    agent = play("gpu")
    run = submit("a", "p")
    (shard,) = agent.sync()["granted"]
    assert agent.report(shard, handed_back="the shard ran long")[1] == {"ignored": 0}
    agent.post(
        "reports", reports=[{"token": shard["token"], "attempt": shard["cells"][1]["attempt"], "result": PASSED}]
    )
    assert agent.post("sync", pause="its disk is full")[1]["granted"] == []
    state = cluster.get(f"/runs/{run}")
    assert (state["cells"][0]["attempts"], state["waiting"][0]["cells"]) == (0, 119)
    assert "gpu has paused: its disk is full" in state["waiting"][0]["reason"]
    assert len(agent.sync()["granted"]) == 1
    assert b'fleet_unfinished_cells{arch="sm_90",pool="default"} 119' in fetch(f"{cluster.url}/metrics")[2]


def test_an_exclusive_benchmark_is_not_starved_by_a_stream_of_higher_priority(cluster, project):
    cluster.start_agent("a", "--device", "cpu", config="cpu_slots = 3")
    stream = "".join(op(f"op{i}", module="ops:nap", dims={"n": [3]}) for i in range(3000))
    flood = cluster.submit(project({"fleet.toml": CPU_ONLY + stream, "ops.py": sleepers(nap=200)}))
    wait_for(lambda: cluster.get(f"/runs?before={flood + 1}&limit=1")["runs"][0]["tally"].get("passed"), "the stream")
    timed = project({"fleet.toml": CPU_ONLY + timed_op("nap"), "ops.py": sleepers(nap=1)})
    outcome = cluster.fleetctl("submit", timed, "--priority=nightly", "--json")
    assert (outcome.code, len(outcome.cell()["benchmarks"])) == (0, 1), outcome
    assert cluster.get(f"/runs/{flood}")["status"] == "running"
