"""A bad card is told from bad code."""

import secrets

import pytest

from tests.support.configs import CPU_ONLY, DOUBLE, op, suite
from tests.support.played_agent import PASSED, call
from tests.support.programs import Cluster, wait_for

WRONG = {"status": "failed", "cases": 1, "reason": "3 elements are wrong"}
H100 = {"product": "H100", "driver": "580"}
OPS = (
    DOUBLE
    + """
import os, signal, time

def on_a_card(x):
    time.sleep(0.01)
    return 2 * x + int(os.environ.get("CORRUPTION", 0))

def wrong(x): return 3 * x
def kills_its_agent(x):
    time.sleep(0.3)
    os.kill(int(open(os.environ["AGENT_PID_FILE"]).read()), signal.SIGKILL)
    time.sleep(600)
"""
)


@pytest.fixture
def cluster(cluster):
    yield cluster
    for quarantine in quarantines(cluster):
        assert cluster.fleetctl("quarantine", "release", quarantine["id"]).code == 0


def quarantines(cluster):
    return call(cluster, "GET", "/quarantines")[1]["quarantines"]


def cells(project, count, function="on_a_card", more=""):
    ops = "".join(op(f"op{i}", module=f"ops:{function}", dims={"n": [3]}) for i in range(count))
    without_past_durations = f'[project]\nname = "{secrets.token_hex(4)}"\n'
    return project({"fleet.toml": without_past_durations + more + ops, "ops.py": OPS})


def setting(**variables):
    return "[environments.default.variables]\n" + "".join(f"{name} = '{value}'\n" for name, value in variables.items())


def play_out(cluster, run, results):
    """`results` gives each played agent a function from a cell to its result."""

    def has_ended():
        for agent, result_of in results.items():
            agent.work(result_of)
        return cluster.get(f"/runs/{run}")["status"] not in ("queued", "running")

    wait_for(has_ended, "the verdict")
    return cluster.await_run(run)


def break_down(agent, shards, evidence="Xid 79"):
    starts = [{"token": shard["token"], "attempt": shard["cells"][0]["attempt"]} for shard in shards]
    agent.post("reports", reports=starts, ailments=[{"device": "cuda:0", "evidence": evidence}])


def test_a_device_that_corrupts_results_is_quarantined_and_a_wrong_kernel_quarantines_nothing(cluster, project):
    for name in ("a", "b"):
        cluster.start_agent(name, "--device", "cpu")
    wrong = cluster.fleetctl("submit", cells(project, 6, "wrong", CPU_ONLY), "--json")
    assert (wrong.code, set(wrong.statuses.values()), quarantines(cluster)) == (1, {"failed"}, [])
    assert all(cell["attempts"] == 2 and "cpu too" in cell["notes"][-1] for cell in wrong.json["cells"])

    cluster.start_agent("bad", "--device", "cpu", config=setting(CORRUPTION=1))
    outcome = cluster.fleetctl("submit", cells(project, 24, more=CPU_ONLY + op("wrong")), "--json")
    assert outcome.statuses == {"wrong": "failed", **{f"op{i}": "passed" for i in range(24)}}
    assert {cell["ran_on"]["agent"] for cell in outcome.json["cells"]} <= {"a", "b"}
    (held,) = quarantines(cluster)
    assert (held["card"]["agent"], f"of run {outcome.json['id']}" in held["evidence"]) == ("bad", True)
    assert "it failed 6 times on this card" in cluster.fleetctl("quarantine").out
    assert "quarantined" in cluster.fleetctl("agents").out


def test_a_failure_that_does_not_recur_stands(cluster, play, project):
    first, second = play("first", **H100), play("second", **H100)
    run = cluster.submit(cells(project, 1))
    first.work(lambda _: WRONG)
    assert first.sync()["granted"] == []
    assert "is being compared with other cards" in cluster.get(f"/runs/{run}")["waiting"][0]["reason"]
    assert second.work()[0]["settings"]["benchmarks"]["skip"]
    first.work()
    cell = cluster.await_run(run).cell()
    assert (cell["status"], cell["reason"], cell["ran_on"]["agent"]) == ("failed", WRONG["reason"], "first")
    assert "only now and then" in cell["notes"][0]
    assert [attempt["outcome"] for attempt in cluster.attempts(run)] == ["reported", "compared", "compared"]
    assert quarantines(cluster) == []


def test_a_failure_stands_when_there_is_no_like_card_or_it_leaves_or_the_code_is_untrusted(cluster, play, project):
    suspect = play("suspect", **H100)
    play("other driver", product="H100", driver="570")
    folder = cells(project, 1, more="[ci]\nno_agent_timeout = 0\n")
    alone = cluster.submit(folder)
    suspect.work(lambda _: WRONG)
    assert cluster.await_run(alone).cell()["attempts"] == 1

    peer = play("peer", **H100)
    deserted = cluster.submit(folder)
    suspect.work(lambda _: WRONG)
    peer.post("leave")
    assert cluster.await_run(deserted).cell()["reason"] == WRONG["reason"]

    for agent in (suspect, peer):
        agent.enrolment["agent"].update(sandboxed=True, accepts_untrusted=True)
        agent.post("enrol", **agent.enrolment)
    untrusted = cluster.submit(folder, "--untrusted")
    suspect.work(lambda _: WRONG)
    assert cluster.get(f"/runs/{untrusted}")["status"] == "failed"


def test_a_card_that_errs_now_and_then_is_found_by_its_strikes(cluster, play, project):
    shaky, *sound = (play(name, product="A100", driver="1") for name in ("shaky", "b", "c", "d"))
    seen = set()

    def errs_at_first(cell):
        is_first = cell["op"] not in seen
        seen.add(cell["op"])
        return WRONG if is_first else PASSED

    run = cluster.submit(cells(project, 120))
    outcome = play_out(cluster, run, {shaky: errs_at_first, **dict.fromkeys(sound, lambda _: PASSED)})
    assert outcome.code == 0, outcome
    assert ["no other card shared" in each["evidence"] for each in quarantines(cluster)] == [True]


def test_an_ailment_takes_back_what_the_device_has_settled_until_it_is_released(cluster, play, project):
    ailing = play("ailing", uuid="GPU-1")
    run = cluster.submit(cells(project, 3))
    ailing.work()
    (shard,) = ailing.sync()["granted"]
    report = {"token": shard["token"], "attempt": shard["cells"][0]["attempt"], "result": WRONG}
    ailing.post("reports", reports=[report], ailments=[{"device": "cuda:0", "evidence": "Xid 48"}])
    assert [attempt["outcome"] for attempt in cluster.attempts(run)] == ["discarded", "machine_fault"]
    state = cluster.get(f"/runs/{run}")
    assert (state["tally"], "ailing cuda:0 is quarantined: Xid 48" in state["waiting"][0]["reason"]) == (
        {"queued": 3},
        True,
    )

    ailing.post("leave")
    ailing = play("ailing", uuid="GPU-1")
    assert ailing.sync()["granted"] == []
    assert cluster.fleetctl("quarantine", "release", quarantines(cluster)[0]["id"]).out == "No device is quarantined.\n"
    assert play_out(cluster, run, {ailing: lambda _: PASSED}).code == 0
    assert "fan" in cluster.fleetctl("quarantine", "add", "ailing", "cuda:0", "--reason", "its fan rattles").out
    assert cluster.await_run(run).code == 0, "a verdict that was given stands"
    assert "has no device 'cuda:9'" in cluster.fleetctl("quarantine", "add", "ailing", "cuda:9", "--reason", "x").err


def test_a_verdict_never_rests_on_a_card_that_ails_in_the_same_batch(cluster, play, project):
    agent = play("two cards")
    agent.enrolment["agent"]["devices"].append({"id": "cuda:1", "arch": "sm_90"})
    agent.post("enrol", **agent.enrolment)
    run = cluster.submit(cells(project, 2))
    first, last = agent.sync()["granted"]
    agent.report(first, result=PASSED)
    report = {"token": last["token"], "attempt": last["cells"][0]["attempt"], "result": PASSED}
    agent.post("reports", reports=[report], ailments=[{"device": first["device"], "evidence": "ECC"}])
    assert cluster.get(f"/runs/{run}")["tally"] == {"passed": 1, "queued": 1}


def test_a_cards_passes_are_dropped_from_reruns_and_under_its_earlier_names(cluster, play, project):
    def job(name):
        agent = play(name, uuid="GPU-7")
        agent.enrolment["agent"]["ephemeral"] = True
        agent.post("enrol", **agent.enrolment)
        return agent

    def rerun_of(run):
        return cluster.request("POST", f"/runs/{run}/rerun")[1]["id"]

    first = job("job1")
    cancelled = cluster.submit(cells(project, 2))
    first.work()
    cluster.fleetctl("cancel", cancelled)
    unfinished = cluster.submit(cells(project, 2))
    first.work()
    first.post("leave")
    carrying = rerun_of(cancelled)
    assert [cluster.get(f"/runs/{run}")["tally"]["passed"] for run in (unfinished, carrying)] == [1, 1]
    break_down(job("job2"), [])
    for run in (unfinished, carrying, rerun_of(cancelled)):
        assert cluster.get(f"/runs/{run}")["tally"] == {"queued": 2}


def test_an_agent_in_a_container_is_told_its_machines_name(cluster):
    cluster.start_agent("pod", "--device", "cpu", "--ephemeral", env={"FLEET_HOST": "node-7"})
    assert [agent["host"] for agent in cluster.get("/agents")["agents"]] == ["node-7"]


def test_an_op_that_breaks_every_device_is_stopped_and_quarantines_nothing(cluster, play, project):
    agents = [play(f"gpu{i}", capabilities=["fp64", "bf16"]) for i in range(3)]
    dtypes = '[validation]\ndtypes = ["float32", "float16", "float64", "bfloat16"]\n'
    run = cluster.submit(cells(project, 1, more=dtypes))
    for agent, shards in [(agent, agent.sync()["granted"]) for agent in agents]:
        break_down(agent, shards)
    outcome = cluster.await_run(run)
    assert (outcome.code, outcome.json["tally"], quarantines(cluster)) == (1, {"failed": 1, "cancelled": 3}, [])
    reason = outcome.cell(status="failed")["reason"]
    assert "took down whatever it ran on (gpu2 cuda:0, gpu0 cuda:0, gpu1 cuda:0)" in reason


def test_a_bystander_gets_an_agent_to_itself_before_it_can_be_blamed(cluster, play, project):
    agents = [play(f"gpu{i}", slots=2) for i in range(3)]
    innocent = cluster.submit(cells(project, 1))
    for agent in agents[:2]:
        culprit = cluster.submit(cells(project, 1))
        break_down(agent, agent.sync()["granted"])
        cluster.fleetctl("cancel", culprit)
    cluster.submit(cells(project, 1))
    assert len(agents[2].sync()["granted"]) == 1, "two runs wait, and it has two slots"
    assert play_out(cluster, innocent, {agents[2]: lambda _: PASSED}).code == 0


def test_a_cell_that_kills_its_agents_is_blamed_and_its_neighbours_are_not(tmp_path, project):
    with Cluster(tmp_path, "--lease-seconds=3") as cluster:
        for name in "abcd":
            pid_file = tmp_path / f"{name}.pid"
            agent = cluster.start_agent(
                name, "--device", "cpu", config="sandbox = false\n" + setting(AGENT_PID_FILE=pid_file)
            )
            pid_file.write_text(str(agent.process.pid))
        outcome = cluster.fleetctl("submit", cells(project, 12, more=CPU_ONLY + op("kills_its_agent")), "--json")
        assert outcome.statuses == {"kills_its_agent": "failed", **{f"op{i}": "passed" for i in range(12)}}
        assert "it was stopped" in outcome.cell("kills_its_agent")["reason"]
        assert (sum(agent["connected"] for agent in cluster.get("/agents")["agents"]), quarantines(cluster)) == (1, [])


def build_on(cluster, agent, content):
    """Plays a stage that leaves a file of that content."""
    (shard,) = agent.sync()["granted"]
    route = f"/agent/attempts/{shard['cells'][0]['attempt']}/artifacts?name=made&token={shard['token']}"
    assert cluster.request("POST", route, content)[0] == 200
    agent.finish(shard)
    return shard


def size_of_made(cluster, shard):
    return {each["path"]: each["size"] for each in cluster.get(f"/snapshots/{shard['snapshot']}")["files"]}["made"]


def submit_stages(cluster, project, *later):
    config = f'[project]\nname = "{secrets.token_hex(4)}"\n[matrix]\narchs = ["sm_90"]\n'
    return cluster.submit(project({"fleet.toml": config + suite("build", "true", artifacts="made") + "".join(later)}))


def test_stages_run_again_on_new_artifacts_when_their_producers_card_is_quarantined(cluster, play, project):
    bad, good = play("bad", uuid="GPU-1"), play("good", uuid="GPU-2")
    later = suite("link", "true", needs="build", artifacts="made"), suite("test", needs="link")
    run = submit_stages(cluster, project, *later)
    build_on(cluster, bad, b"1")
    build_on(cluster, good, b"22")

    def list_tests(*names):
        (shard,) = good.sync()["granted"]
        good.report(shard, result=PASSED | {"tests": [{"name": n, "status": "not_run"} for n in names]}, most_parts=1)
        return good.sync()["granted"][0]

    running = list_tests("old")
    break_down(bad, [])
    assert cluster.get(f"/runs/{run}")["tally"] == {"queued": 3}
    good.report(running, result=PASSED | {"tests": [{"name": "old", "status": "passed"}]})
    build_on(cluster, good, b"333")
    assert size_of_made(cluster, build_on(cluster, good, b"4444")) == 3
    part = list_tests("new")
    assert size_of_made(cluster, part) == 4
    good.report(part, result=PASSED | {"tests": [{"name": "new", "status": "passed"}]})
    outcome = cluster.await_run(run)
    assert (outcome.code, outcome.test_statuses("test")) == (0, {"new": "passed"}), outcome


def test_a_stage_that_a_quarantined_card_has_cancelled_is_taken_up_again(cluster, play, project):
    bad = play("bad", uuid="GPU-1")
    config = '[matrix]\narchs = ["sm_90"]\n' + suite("gate", "true") + suite("after", "true", needs="gate")
    run = cluster.submit(project({"fleet.toml": config + suite("slow", "true", gpus=0)}))
    bad.work(lambda _: WRONG)
    assert cluster.get(f"/runs/{run}")["tally"] == {"failed": 1, "cancelled": 1, "queued": 1}
    break_down(bad, [])
    cluster.start_agent("host", "--device=cpu")
    assert play_out(cluster, run, {play("good", uuid="GPU-2"): lambda _: PASSED}).code == 0


def test_a_rerun_keeps_no_verdict_on_what_a_quarantined_card_has_made(cluster, play, project):
    bad, good = play("bad", uuid="GPU-1"), play("good", uuid="GPU-2")
    run = submit_stages(cluster, project, *(suite(name, "true", needs="build") for name in ("passes", "fails")))
    build_on(cluster, bad, b"1")
    failure = dict.fromkeys(["case_id", "trace", "smallest_case", "condition"], "")
    failure |= {"inputs": [], "mismatch": None, "location": None, "is_lasting": True}
    results = {"passes": PASSED, "fails": WRONG | {"failure": failure}}
    bad.post("leave")
    assert play_out(cluster, run, {good: lambda cell: results[cell["op"]]}).code == 1
    assert cluster.fleetctl("quarantine", "add", "bad", "cuda:0", "--reason", "it corrupts").code == 0
    again = cluster.fleetctl("rerun", run, "--detach", "--json").json["id"]
    assert cluster.get(f"/runs/{again}")["tally"] == {"queued": 3}
    build_on(cluster, good, b"22")
    assert play_out(cluster, again, {good: lambda _: PASSED}).code == 0
