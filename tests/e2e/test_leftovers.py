"""How the processes of jobs end, even once whatever kept them is gone."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.configs import CPU_ONLY, DOUBLE, op, suite
from tests.support.processes import children_of
from tests.support.programs import Cluster, processes_under, wait_for

# It needs a moment, and a process, to tidy up.
POLITE = "trap 'sleep 0.2 && touch ~/.nv/tidied; exit' TERM; touch ~/.nv/ready; while :; do sleep 1 & wait; done"
DEAF = "trap '' TERM; touch ~/.nv/deaf; exec sleep 31338"
OPS = f"""{DOUBLE}
import os, pathlib, subprocess, time
def detach(script, sign):
    subprocess.run(["setsid", "--fork", "sh", "-c", script])
    while not (pathlib.Path.home() / ".nv" / sign).exists():
        time.sleep(0.01)
def leaves(x):
    detach({POLITE!r}, "ready")
    return 2 * x
def stays(x):
    detach({POLITE!r}, "ready")
    detach({DEAF!r}, "deaf")
    time.sleep(600)
def orphans(x):
    detach({POLITE!r}, "ready")
    os.kill(os.getppid(), 9)
    time.sleep(600)
"""


@pytest.fixture(scope="module")
def _module_cluster(tmp_path_factory):
    """The next test waits for a killed agent's lease to end."""
    with Cluster(tmp_path_factory.mktemp("cluster"), "--lease-seconds=4") as cluster:
        yield cluster


def folder_with(project, config):
    return project({"fleet.toml": CPU_ONLY + config, "ops.py": OPS, "polite.sh": POLITE})


@pytest.mark.parametrize(
    "config",
    [
        op("leaves", dims={"n": [1]}),
        op("orphans"),
        suite("leaves", ["sh", "-c", "setsid -f sh polite.sh; until [ -e ~/.nv/ready ]; do sleep 0.01; done"]),
    ],
    ids=["by_an_op", "by_a_runner_that_lost_its_keeper", "by_a_command"],
)
def test_a_process_that_is_left_behind_gets_time_to_tidy_up(cluster, project, config):
    agent = cluster.start_agent("a", "--device", "cpu", config="cpu_slots = 1")
    cluster.fleetctl("submit", folder_with(project, config))
    wait_for((agent.lasting / "tidied").exists, "it to tidy up")


def test_a_killed_agent_leaves_nothing_and_its_jobs_get_their_grace(cluster, project):
    agent = cluster.start_agent("a", "--device", "cpu")
    cluster.submit(folder_with(project, op("stays")))
    wait_for((agent.lasting / "deaf").exists, "the op to start")
    agent.stop(signal.SIGKILL)
    wait_for(lambda: not processes_under(agent.home), "its processes to end")
    assert (agent.lasting / "tidied").exists()


def test_a_cell_whose_keeper_is_stopped_from_outside_is_not_blamed(cluster, project):
    agent = cluster.start_agent("a", "--device", "cpu")
    run = cluster.submit(folder_with(project, suite("once", ["sh", "-c", "mkdir ~/.nv/once || exit 0; sleep 600"])))
    wait_for((agent.lasting / "once").exists, "the command to start")
    os.kill(children_of(agent.process.pid)[0], signal.SIGTERM)
    assert cluster.await_run(run).code == 0
    assert [attempt["outcome"] for attempt in cluster.attempts(run)] == ["machine_fault", "reported"]


def test_the_next_agent_ends_what_a_crash_left_and_nothing_else(cluster, project):
    crashed = cluster.start_agent("a", "--device", "cpu", config="sandbox = false")
    run = cluster.submit(folder_with(project, suite("stays", ["sh", "-c", "env -i sleep 31339 & sh polite.sh"])))
    wait_for((crashed.lasting / "ready").exists, "the command to start")
    crashed.process.send_signal(signal.SIGSTOP)
    (keeper,) = children_of(crashed.process.pid)
    owner = Path(f"/proc/{keeper}/environ").read_text().partition("FLEET_JOB=")[2].partition("\0")[0]
    os.kill(keeper, signal.SIGKILL)
    crashed.stop(signal.SIGKILL)
    cluster.request("POST", f"/runs/{run}/cancel")
    assert any("31339" in command for command in processes_under(crashed.home))

    start = Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19]
    marks = [f"another-fleets:{keeper}:1", f"{owner}:{os.getpid()}:{start}"]  # The second one's keeper lives.
    others = [subprocess.Popen(["sleep", "600"], env={"FLEET_JOB": mark}) for mark in marks]
    try:
        (cluster.folder / "agent-heir").mkdir()
        (cluster.folder / "agent-heir/agent").symlink_to(crashed.home / "agent")
        cluster.start_agent("heir", "--device", "cpu")
        assert processes_under(crashed.home) == []
        assert (crashed.lasting / "tidied").exists()
        assert [other.poll() for other in others] == [None, None]
    finally:
        for other in others:
            other.kill()
            other.wait()
