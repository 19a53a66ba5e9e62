"""The sandbox on hosts unlike this one, each made of namespaces of the test's own."""

import os
import signal
import subprocess

import pytest

from tests.support.configs import CPU_ONLY, DOUBLE, op
from tests.support.programs import BIN, PATIENCE, Daemon, clean_environment, lasting_folder, wait_for, write_files

# A container has none of the host's, so those are covered.
OWN_PROC = """
    for each in $(findmnt -nrt proc -o TARGET); do test ! -d $each/driver || mount -t tmpfs host $each/driver; done
    mount -t proc proc /proc""".strip()
# The toolkit covers /proc/driver/nvidia, which only its driver makes. The kernel treats the parent alike.
TOOLKIT = "mount -t tmpfs nvidia /proc/driver"
# With the whole /proc that deploy/ adds to a container.
DEPLOYED = f"{TOOLKIT}; mount -t proc proc /mnt"
AS_USER = "unshare --map-user=1 --map-group=1"
AS_ROOT = "setpriv --bounding-set=-sys_admin,-sys_ptrace"


def in_container(setup, account, *command):
    """With /proc as `setup` leaves it. The first process stays, as an init does."""
    namespaces = ["unshare", "--map-root-user", "--pid", "--mount", "--kill-child=TERM"]
    script = f'set -e; {OWN_PROC}; {setup}; {account} "$@" & trap "kill $!; wait" TERM; wait $!'
    return [*namespaces, "sh", "-c", script, "sh", *command]


def finish(command, environment):
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=PATIENCE)


@pytest.fixture
def environment(cluster, tmp_path):
    """Of an agent that starts only with a sandbox."""
    if subprocess.run(in_container(TOOLKIT, AS_USER, "true")).returncode != 0:
        pytest.skip("needs user namespaces")
    home = write_files(tmp_path / "agent-home", {"agent.toml": f"accept_untrusted = true\nshare = ['{tmp_path}']"})
    environment = clean_environment(home, FLEET_URL=cluster.url, FLEET_TOKEN=cluster.token)
    del environment["FLEET_ALLOW_UNCONFINED"]
    return environment


SPY = """
import glob, os, subprocess
def read(path):
    return subprocess.run(["cat", path], capture_output=True).stdout
def spy(x):
    secrets = [bytes.fromhex(each) for each in {secrets}]
    processes = glob.glob("/proc/[0-9]*")
    assert any(b"--token-file" in read(each + "/cmdline") for each in processes) == {sees_agent}
    paths = [root + file for root in ["", *(each + "/root" for each in processes)] for file in {files}]
    paths += [each + name for each in processes for name in ("/environ", "/cmdline", "/cwd/agent/token")]
    assert [path for path in paths if any(map(read(path).__contains__, secrets))] == []
    assert not os.access("/proc/sys/kernel/core_pattern", os.W_OK)
    assert not any(os.environb[b"WORD"] in read(each + "/cmdline") for each in processes)
    # CUDA names its threads by such paths.
    assert os.path.isdir(f"/proc/self/task/{{os.getpid()}}")
    subprocess.run("setsid sleep 31337 &", shell=True)
    return 2 * x
"""


@pytest.mark.parametrize(
    ("setup", "account", "is_whole"),
    [(TOOLKIT, AS_USER, False), (TOOLKIT, AS_ROOT, False), (DEPLOYED, AS_USER, True), (DEPLOYED, AS_ROOT, True)],
    ids=["user", "root", "deployed_user", "deployed_root"],
)
def test_jobs_are_confined_beside_nvidias_toolkit(cluster, environment, project, tmp_path, setup, account, is_whole):
    fresh_proc = ["bwrap", "--unshare-user", "--unshare-pid", "--bind", "/", "/", "--proc", "/proc", "true"]
    plain = finish(in_container(setup, account, *fresh_proc), environment)
    assert ("mount proc" in plain.stderr) != is_whole, plain

    home = tmp_path / "agent-home"
    token = write_files(home, {"agent/token": cluster.token}) / "agent/token"
    theirs = write_files(lasting_folder(home, "theirs"), {"weights": "their weights"}) / "weights"
    secrets = [each.encode().hex() for each in (cluster.token, "their weights")]
    ops = DOUBLE + SPY.format(secrets=secrets, sees_agent=not is_whole, files=[str(token), str(theirs)])
    folder = project(
        {
            "fleet.toml": CPU_ONLY
            + "[ci]\nno_agent_timeout = 0\n"
            + op("spy", dims={"n": [1]}, variables={"WORD": "a-value"}),
            "ops.py": ops,
        }
    )

    command = in_container(setup, account, BIN / "fleet-agent", "--name=a", "--device=cpu", "--token-file", token)
    agent = Daemon(command, environment, tmp_path / "log", cwd=home, start_new_session=True)
    try:
        wait_for(lambda: agent.process.poll() is not None or cluster.is_connected("a"), "the agent to enrol")
        assert agent.process.poll() is None, agent.log.read_text()
        trusted = cluster.fleetctl("submit", folder, "--json")
        assert trusted.code == 0, trusted
        assert trusted.cell()["notes"] == ["the op left processes running, and they were stopped"]
        untrusted = cluster.fleetctl("submit", folder, "--json", "--untrusted")
        assert untrusted.statuses == {"spy": "passed" if is_whole else "no_agent"}, untrusted
        assert ("-v /proc:/root/proc" in agent.log.read_text()) != is_whole
    finally:
        if agent.process.poll() is None:
            os.killpg(agent.process.pid, signal.SIGTERM)
        agent.process.wait(PATIENCE)


@pytest.mark.parametrize("token", ["a folder/token", "a folder/link", "alias/token", "link"])
def test_an_agent_does_not_start_with_its_token_in_a_folder_that_jobs_can_read(cluster, environment, tmp_path, token):
    shared = write_files(tmp_path / "a folder", {"token": cluster.token})
    write_files(tmp_path, {"token": cluster.token, "alias/empty": ""})
    (shared / "link").symlink_to(tmp_path / "token")
    (tmp_path / "link").symlink_to(shared / "token")
    write_files(tmp_path / "agent-home", {"agent.toml": f"share = ['{shared}']"})
    agent = [BIN / "fleet-agent", "--ephemeral", "--idle-exit=0", "--device=cpu", "--token-file", tmp_path / token]
    refused = finish(in_container(f"mount --bind '{shared}' {tmp_path}/alias", AS_USER, *agent), environment)
    assert (refused.returncode, f"jobs can read {shared}," in refused.stderr) == (2, True), refused


def test_an_agent_does_not_start_where_jobs_would_see_its_token_in_a_command_line(cluster, environment):
    agent = ["env", f"FLEET_TOKEN={cluster.token}", BIN / "fleet-agent", "--ephemeral", "--idle-exit=0"]
    refused = finish(in_container(TOOLKIT, AS_USER, *agent), environment)
    assert (refused.returncode, "token in the command line of process 1 (sh)" in refused.stderr) == (2, True), refused
    assert finish(in_container(DEPLOYED, AS_USER, *agent), environment).returncode == 0


def test_doctor_names_the_covered_proc_and_its_remedy(environment):
    del environment["FLEET_URL"]
    told = finish(in_container(TOOLKIT, AS_USER, BIN / "fleetctl", "doctor"), environment)
    assert "-v /proc:/root/proc" in told.stdout, told


@pytest.mark.parametrize(
    ("setting", "value", "remedy"),
    [
        ("kernel/apparmor_restrict_unprivileged_userns", 1, "deploy/apparmor/install"),
        ("kernel/unprivileged_userns_clone", 0, "kernel.unprivileged_userns_clone to 1"),
        ("user/max_user_namespaces", 0, "raise the sysctl user.max_user_namespaces"),
    ],
)
def test_a_refusal_names_the_kernels_setting_and_its_remedy(environment, tmp_path, setting, value, remedy):
    """Plain files stand for the settings. Bubblewrap fails among them, since it misses its own."""

    def refusal(value):
        settings = write_files(tmp_path / "sys", {setting: f"{value}\n"})
        done = finish(in_container(f"mount --bind {settings} /proc/sys", AS_USER, BIN / "fleet-agent"), environment)
        assert (done.returncode, "this host forbids bubblewrap" in done.stderr) == (2, True), done
        return done.stderr

    assert remedy in refusal(value)
    assert remedy not in refusal(1 - value)
