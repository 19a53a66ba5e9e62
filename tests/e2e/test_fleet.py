"""A coordinator, Postgres and several agents, as separate processes."""

import signal
from collections import Counter

from tests.support.configs import CPU_ONLY, DOUBLE, op
from tests.support.programs import Cluster, processes_under, wait_for

# The home folder is all that a sandboxed op shares with the test.
OPS = (
    DOUBLE
    + """
import os, pathlib, time
home = pathlib.Path.home() / ".nv"

def mark(event):
    with open(home / "events", "a") as events:
        events.write(f"{time.time()} {event}\\n")

def slow(x):
    if x.size == 1:
        with open(home / "small_cases", "a") as cases:
            cases.write("x")
        return 2 * x
    mark(1)
    time.sleep(600 if (home / "stall").exists() else 0.1)
    mark(-1)
    return 2 * x

def gated(x):
    print("at the gate")
    mark(1)
    while not (home / "open").exists():
        time.sleep(0.02)
    return 2 * x

def needs_a_package(x):
    if "BROKEN" in os.environ:
        import not_installed
    return 2 * x
"""
)


def many(function, count, sizes=(3,)):
    return "".join(op(f"op{i}", module=f"ops:{function}", dims={"n": list(sizes)}) for i in range(count))


def folder_with(project, config):
    return project({"fleet.toml": CPU_ONLY + config, "ops.py": OPS})


def events_of(agent):
    path = agent.lasting / "events"
    lines = path.read_text().splitlines() if path.exists() else []
    return [(float(line.split()[0]), int(line.split()[1])) for line in lines]


def most_at_once(events):
    running = most = 0
    for _, change in sorted(events):
        running += change
        most = max(most, running)
    return most


def waiting_reasons(cluster, run):
    return "; ".join(each["reason"] for each in cluster.get(f"/runs/{run}")["waiting"])


def test_an_agent_is_killed_mid_run(tmp_path, project):
    with Cluster(tmp_path, "--lease-seconds=4") as cluster:
        victim = cluster.start_agent("victim", "--device", "cpu", config="cpu_slots = 1")
        (victim.lasting / "stall").touch()
        run = cluster.submit(folder_with(project, many("slow", 40, (1, 3))), "--set", "ci.parallel_jobs=3")
        survivors = [cluster.start_agent(name, "--device", "cpu", config="cpu_slots = 2") for name in ("a", "b")]
        wait_for(lambda: events_of(victim) and sum(len(events_of(each)) for each in survivors) > 8, "all to work")

        victim.stop(signal.SIGKILL)
        wait_for(lambda: not processes_under(victim.home), "the victim's runners to end")
        killed_at = max(time for each in survivors for time, _ in events_of(each))
        outcome = cluster.await_run(run)
        attempts = cluster.attempts(run)

    assert outcome.code == 0, outcome
    assert len(outcome.json["cells"]) == 40
    assert min(cell["seconds"] for cell in outcome.json["cells"]) > 0.1
    results = Counter(attempt["cell"] for attempt in attempts if attempt["outcome"] == "reported")
    assert results == {cell["id"]: 1 for cell in outcome.json["cells"]}
    (lost,) = [attempt for attempt in attempts if attempt["outcome"] != "reported"]
    assert (lost["outcome"], lost["agent"]) == ("lost", "victim")
    assert outcome.cell(lost["op"])["attempts"] == 2

    # By the ops' own record, and by the coordinator's. Five slots were on offer.
    ran = [*events_of(victim), (killed_at, -1), *(event for each in survivors for event in events_of(each))]
    assert most_at_once(ran) == 3
    assert most_at_once([(a["started_at"], 1) for a in attempts] + [(a["finished_at"], -1) for a in attempts]) == 3
    # Only a cell's largest case is repeated, so this counts the cells that ran.
    assert sum(len((each.lasting / "small_cases").read_text()) for each in survivors) == 40


def test_an_agent_that_wakes_after_its_lease_cannot_change_the_result(tmp_path, project):
    with Cluster(tmp_path, "--lease-seconds=3") as cluster:
        sleeper = cluster.start_agent("sleeper", "--device", "cpu")
        run = cluster.submit(folder_with(project, many("gated", 1)))
        wait_for(lambda: cluster.attempts(run) and events_of(sleeper), "the op to start")
        sleeper.process.send_signal(signal.SIGSTOP)
        (sleeper.lasting / "open").touch()
        (cluster.start_agent("heir", "--device", "cpu").lasting / "open").touch()
        assert cluster.await_run(run).code == 0

        sleeper.process.send_signal(signal.SIGCONT)
        wait_for(lambda: cluster.is_connected("sleeper"), "the sleeper to enrol again")
        outcomes = [(attempt["agent"], attempt["outcome"]) for attempt in cluster.attempts(run)]
        assert outcomes == [("sleeper", "lost"), ("heir", "reported")]


def test_a_coordinator_restart_costs_no_work(tmp_path, project):
    with Cluster(tmp_path, "--lease-seconds=120") as cluster:
        agent = cluster.start_agent("a", "--device", "cpu")
        following = cluster.fleetctl.start("submit", folder_with(project, many("gated", 3)), "--json")
        wait_for(lambda: events_of(agent), "an op to start")
        cluster.coordinator.stop(signal.SIGKILL)
        (agent.lasting / "open").touch()
        cluster.start_coordinator()
        outcome = cluster.fleetctl.finish(following)
    assert outcome.code == 0, outcome
    assert [cell["attempts"] for cell in outcome.json["cells"]] == [1, 1, 1]


def test_a_stopped_agent_hands_its_work_back(cluster, project):
    first = cluster.start_agent("first", "--device", "cpu")
    run = cluster.submit(folder_with(project, many("gated", 1)))
    wait_for(lambda: events_of(first), "the op to start")
    assert first.stop() == 0
    assert processes_under(first.home) == []
    assert [attempt["outcome"] for attempt in cluster.attempts(run)] == ["released"]
    assert "first was last seen" in waiting_reasons(cluster, run)

    (cluster.start_agent("second", "--device", "cpu").lasting / "open").touch()
    assert cluster.await_run(run).cell()["ran_on"]["agent"] == "second"


def test_a_machines_fault_is_retried_elsewhere_and_counted(cluster, project):
    broken = "cpu_slots = 4\n[environments.default]\nvariables = { BROKEN = '1' }"
    cluster.start_agent("broken", "--device", "cpu", config=broken)
    folder = folder_with(project, many("needs_a_package", 8))
    alone = cluster.fleetctl("submit", folder, "--json", "--op", "op0")
    assert (alone.code, alone.cell()["status"], alone.cell()["attempts"]) == (3, "error", 3)
    assert "No module named 'not_installed'" in alone.cell()["reason"]

    cluster.start_agent("sound", "--device", "cpu", config="cpu_slots = 1")
    outcome = cluster.fleetctl("submit", folder, "--json")
    assert outcome.code == 0, outcome
    assert max(cell["attempts"] for cell in outcome.json["cells"]) == 2
    faults = {agent["name"]: agent["use"][0]["faults"] for agent in cluster.get("/agents")["agents"]}
    assert faults["broken"] > 3
    assert faults["sound"] == 0


def test_busy_devices_are_not_absent_ones(cluster, project):
    agent = cluster.start_agent("a", "--device", "cpu", config="cpu_slots = 1")
    folder = folder_with(project, many("gated", 1))
    cluster.submit(folder)
    wait_for(lambda: events_of(agent), "the first run to take the slot")
    patient = cluster.submit(folder, "--set", "ci.no_agent_timeout=0")
    flags = ("--detach", "--json", "--arch", "gfx942", "--set", "ci.no_agent_timeout=1")
    absent = cluster.fleetctl("submit", folder, *flags).json
    assert "no gfx942 device is enrolled" in absent["waiting"][0]["reason"]
    assert cluster.await_run(absent["id"]).cell()["status"] == "no_agent"

    status = cluster.fleetctl("status", patient)
    assert status.code == 3
    assert "1 cell waiting: every cpu device is busy" in status.out
    (agent.lasting / "open").touch()
    assert cluster.await_run(patient).code == 0


def test_cancel_stops_the_op_and_rerun_repeats_only_what_did_not_pass(cluster, project):
    agent = cluster.start_agent("a", "--device", "cpu")
    run = cluster.submit(folder_with(project, op("double") + op("gated", dims={"n": [3]})))
    wait_for(lambda: "at the gate" in cluster.fleetctl("logs", run, "--op", "gated").out, "the log to stream")
    wait_for(lambda: cluster.get(f"/runs/{run}")["cells"][0]["status"] == "passed", "the other op")
    assert "has not finished" in cluster.fleetctl("rerun", run).err
    assert cluster.fleetctl("cancel", run).code == 0
    wait_for(lambda: "was stopped" in agent.log.read_text(), "the agent to drop the shard")
    cancelled = cluster.await_run(run)
    assert (cancelled.code, cancelled.statuses) == (3, {"double": "passed", "gated": "cancelled"})

    (agent.lasting / "open").touch()
    again = cluster.fleetctl("rerun", run, "--json")
    assert (again.code, again.json["rerun_of"]) == (0, run)
    assert agent.log.read_text().count("double float32 on cpu: passed") == 1
    assert cluster.await_run(run).statuses["gated"] == "cancelled"
    assert "no cell that running again could change" in cluster.fleetctl("rerun").err


def test_labels_and_environments_pick_the_agent(cluster, project):
    cluster.start_agent("plain", "--device", "cpu")
    settings = "labels = ['big']\n[environments.special]\npython = '/usr/bin/python3'\nvariables = { FACTOR = '2' }"
    cluster.start_agent("fancy", "--device", "cpu", config=settings)
    config = (
        op("labelled", module="ops:double", requires={"labels": ["big"]})
        + op("special", environment="special")
        + op("nowhere", module="ops:double", environment="other")
    )
    ops = DOUBLE + "import os\ndef special(x): return int(os.environ['FACTOR']) * x"
    folder = project({"fleet.toml": CPU_ONLY + "[ci]\nno_agent_timeout = 0\n" + config, "ops.py": ops})
    outcome = cluster.fleetctl("submit", folder, "--json")
    assert outcome.statuses == {"labelled": "passed", "special": "passed", "nowhere": "no_agent"}
    assert {outcome.cell(name)["ran_on"]["agent"] for name in ("labelled", "special")} == {"fancy"}
    assert "lacks the environment 'other'" in outcome.cell("nowhere")["reason"]
