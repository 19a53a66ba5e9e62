"""An agent from joining to leaving, with a coordinator, a database and a disk that come and go."""

import contextlib
import json
import os
import shlex
import signal
import socket
import stat
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.admin import connect
from tests.support.configs import CPU_ONLY, DOUBLE, op, suite
from tests.support.programs import (
    BIN,
    PATIENCE,
    Cluster,
    Daemon,
    clean_environment,
    lasting_folder,
    scope_of,
    wait_for,
    write_files,
)

LEASE = "--lease-seconds=4"
OPS = f"""{DOUBLE}
import pathlib, time
def gated(x):
    (pathlib.Path.home() / ".nv/waiting").touch()
    while not (pathlib.Path.home() / ".nv/open").exists():
        time.sleep(0.02)
    return 2 * x
"""


@pytest.fixture(scope="module")
def _module_cluster(tmp_path_factory):
    """A pause shows with the next sync, which a short lease brings sooner."""
    with Cluster(tmp_path_factory.mktemp("cluster"), LEASE) as cluster:
        yield cluster


@pytest.fixture
def launch(tmp_path):
    """Starts agents that are told nothing but what the test tells them. They share one FLEET_HOME."""
    started = []

    def start(*arguments, around=(), **variables):
        command = [*around, BIN / "fleet-agent", "--device", "cpu", *arguments]
        log = tmp_path / f"agent-{len(started)}.log"
        started.append(Daemon(command, clean_environment(tmp_path / "home", **variables), log))
        return started[-1]

    yield start
    for agent in started:
        agent.stop()


@pytest.fixture
def add_coordinator(cluster, tmp_path):
    """Starts one more on the cluster's database, and returns it with its address."""
    with contextlib.ExitStack() as stack:

        def start(*arguments):
            with socket.create_server(("127.0.0.1", 0)) as listener:
                command = [BIN / "fleet-coordinator", f"--listen-fd={listener.fileno()}", LEASE, *arguments]
                environment = {**cluster.environment, "FLEET_ADMIN_TOKEN": cluster.token}
                other = Daemon(command, environment, tmp_path / "other.log", pass_fds=[listener.fileno()])
                stack.callback(other.stop)
                wait_for(lambda: "listening" in other.log.read_text(), "the other coordinator")
                return other, f"127.0.0.1:{listener.getsockname()[1]}"

        yield start


def folder_with(project, config, **files):
    return project({"fleet.toml": CPU_ONLY + config, "ops.py": OPS, **files})


def invite(cluster, **terms):
    return cluster.request("POST", "/invitations", terms)[1]["invitation"]


def pause_of(cluster):
    return cluster.get("/agents")["agents"][0]["pause"]


def test_a_machine_joins_once_and_then_needs_no_flag(cluster, project, add_coordinator, launch, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = shlex.split("req -x509 -newkey ed25519 -nodes -subj /CN=fleet -addext subjectAltName=IP:127.0.0.1")
    subprocess.run(["openssl", *request, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    url = "https://" + add_coordinator("--tls-cert", certificate, "--tls-key", key)[1]
    invitation = invite(cluster)
    stored = tmp_path / "home/agent/membership.json"
    tokens = []
    for _ in range(2):
        assert launch("join", url, invitation, "--name", "joiner", "--ca-file", certificate).process.wait(PATIENCE) == 0
        tokens.append(json.loads(stored.read_text())["token"])
    assert tokens[0] == tokens[1]
    assert stat.S_IMODE(stored.stat().st_mode) == 0o600

    refused = launch("join", cluster.url, "fleet_made_up")
    assert (refused.process.wait(PATIENCE), "cannot join" in refused.log.read_text()) == (2, True)
    launch()
    assert (
        cluster.fleetctl("submit", folder_with(project, op("double")), "--json").cell()["ran_on"]["agent"] == "joiner"
    )
    assert cluster.get("/agents")["agents"][0]["host"] == socket.gethostname()


def test_invited_agents_share_a_home_store_nothing_and_leave_when_idle(cluster, project, launch, tmp_path):
    run = cluster.submit(folder_with(project, op("gated") + op("too", module="ops:gated")), "--pool", "batch")
    write_files(tmp_path / "home", {"agent.toml": "cpu_slots = 1"})
    agents = [
        launch(*("--ephemeral", "--idle-exit=1"), FLEET_URL=cluster.url, FLEET_INVITATION=invite(cluster, **terms))
        for terms in ({"pool": "batch", "name": "job-1"}, {"pool": "batch", "name": "job-2"})
    ]
    wait_for(lambda: len(cluster.attempts(run)) == 2, "both to work")
    (lasting_folder(tmp_path / "home") / "open").touch()
    assert {cell["ran_on"]["agent"] for cell in cluster.await_run(run).json["cells"]} == {"job-1", "job-2"}
    assert [agent.process.wait(PATIENCE) for agent in agents] == [0, 0]
    assert list((tmp_path / "home/agent").glob("*.json")) == []


@pytest.mark.parametrize(("seconds", "outcome"), [(600, "reported"), (0.5, "released")])
def test_an_agent_that_is_told_to_stop_finishes_its_work_for_so_long(cluster, project, seconds, outcome):
    agent = cluster.start_agent("a", "--device", "cpu", env={"FLEET_FINISH_SECONDS": str(seconds)})
    run = cluster.submit(folder_with(project, op("gated")))
    wait_for((agent.lasting / "waiting").exists, "the op to start")
    agent.process.terminate()
    if outcome == "reported":
        wait_for(lambda: "finishing" in pause_of(cluster), "the pause")
        later = cluster.submit(folder_with(project, op("double")))
        (agent.lasting / "open").touch()
    assert agent.process.wait(PATIENCE) == 0
    assert [attempt["outcome"] for attempt in cluster.attempts(run)] == [outcome]
    assert outcome == "released" or cluster.attempts(later) == []


def test_work_outlasts_a_silent_coordinator_and_a_database_outage(cluster, project, add_coordinator, launch, tmp_path):
    other, address = add_coordinator()
    agent = launch(FLEET_URL=f"http://{address},{cluster.url}", FLEET_TOKEN=cluster.token)
    run = cluster.submit(folder_with(project, op("gated")))
    home = lasting_folder(tmp_path / "home")
    wait_for((home / "waiting").exists, "the op to start")
    owner = connect(cluster, "template1")
    try:
        other.process.send_signal(signal.SIGSTOP)
        time.sleep(4.5)  # Longer than the lease.
        other.process.send_signal(signal.SIGCONT)

        owner.execute("ALTER DATABASE postgres ALLOW_CONNECTIONS false")
        owner.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'postgres'")
        (home / "open").touch()
        time.sleep(4.5)
    finally:
        owner.execute("ALTER DATABASE postgres ALLOW_CONNECTIONS true")
        owner.connection.close()
    assert cluster.await_run(run).code == 0
    assert [attempt["outcome"] for attempt in cluster.attempts(run)] == ["reported"], agent.log.read_text()


def test_a_full_disk_fails_no_cell_and_pauses_the_agent(cluster, project, launch, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    own_disk = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs -o size=16m x "$0" && exec "$@"',
        home,
    ]
    if subprocess.run([*own_disk, "true"]).returncode != 0:
        pytest.skip("this host lets no test mount a disk of its own")
    agent = launch(around=own_disk, FLEET_URL=cluster.url, FLEET_TOKEN=cluster.token)
    script = "touch ~/.nv/waiting; until [ -e ~/.nv/open ]; do sleep 0.02; done; head -c 99999 /dev/zero > out 2>&-"
    run = cluster.submit(folder_with(project, suite("writes", ["sh", "-c", script])))
    disk = Path(f"/proc/{agent.process.pid}/root{home}")
    wait_for((lasting_folder(disk) / "waiting").exists, "the command to start")
    with (disk / "filler").open("wb") as filler:
        os.posix_fallocate(filler.fileno(), 0, os.statvfs(disk).f_bavail * os.statvfs(disk).f_frsize)
    (lasting_folder(disk) / "open").touch()
    wait_for(lambda: "MB free" in pause_of(cluster) and cluster.attempts(run)[0]["outcome"] != "open", "the pause")
    assert "disk was full" in cluster.attempts(run)[0]["detail"]

    (disk / "filler").unlink()
    (lasting_folder(disk) / "open").touch()
    assert cluster.await_run(run).code == 0


def test_the_caches_are_trimmed_from_the_oldest_and_never_under_a_job(cluster, project):
    state = cluster.folder / "agent-a/agent"
    megabyte = bytes(1 << 20)
    old = [
        f"blobs/{'0' * 64}",
        f"{scope_of()}/records/kernels/k",
        f"{scope_of()}/box/home/.cache/old/x",
        f"{scope_of()}/box/workspaces/w/x",
    ]
    abandoned = ["untrusted/1-dead/in-use", f"{scope_of()}/box/scratch/dead/x"]
    write_files(state, dict.fromkeys([*old, *abandoned, f"{scope_of()}/box/home/.cache/new/x"], megabyte))
    write_files(state, {f"{scope_of()}/records/kernels/k.lock": ""})
    for path in state.rglob("*"):
        if "new" not in path.parts:
            os.utime(path, (1e9, 1e9))
    agent = cluster.start_agent("a", "--device", "cpu", config="cache_gb = 0.0015")
    wait_for(lambda: not any((state / path).exists() for path in old + abandoned), "the old entries to go")
    assert (agent.lasting.parent / ".cache/new/x").exists()

    run = cluster.submit(folder_with(project, op("gated"), large=megabyte * 2))
    wait_for((agent.lasting / "waiting").exists, "the op to start")
    wait_for(lambda: not any((state / "blobs").iterdir()), "the blobs to go")
    assert list(state.glob(f"{scope_of()}/box/workspaces/*/large"))
    assert (agent.lasting.parent / ".cache/new/x").exists()
    (agent.lasting / "open").touch()
    assert cluster.await_run(run).code == 0
    wait_for(lambda: not list(state.glob(f"{scope_of()}/box/workspaces/*")), "the workspace to go")
