"""What users' code can do to its neighbours and to the machine."""

import os
import socket
import subprocess

import pytest

from tests.support.configs import CPU_ONLY, DOUBLE, IN_PLACE, op, suite
from tests.support.programs import BIN, clean_environment, processes_under, wait_for, write_files

MISBEHAVIOUR = {
    "segfault": ("ctypes.string_at(0)", "failed", "was killed by SIGSEGV"),
    "quits": ("os._exit(0)", "failed", "exited with status 0"),
    "exits": ("sys.exit(0)", "failed", "raised SystemExit"),
    "kills_its_group": ("os.killpg(0, 15); time.sleep(9)", "failed", "was killed by SIGTERM"),
    "deaf": ("signal.signal(15, signal.SIG_IGN); time.sleep(600)", "timed_out", "test_timeout = 2 s"),
    "chatters": ("while True: print('x' * 1000)", "timed_out", "test_timeout = 2 s"),
    "hangs_with_a_daemon": ("daemon(); time.sleep(600)", "timed_out", "test_timeout = 2 s"),
}
PRELUDE = (
    DOUBLE
    + """
import ctypes, os, signal, subprocess, sys, time
def daemon():
    subprocess.run("setsid sleep 31337 &", shell=True)
"""
)
ONE_RUNNER = "[ci]\nparallel_jobs = 1\ntest_timeout = 2\n"
SANDBOXES = pytest.mark.parametrize("settings", ["", "sandbox = false"], ids=["sandboxed", "bare"])


def daemons(agent):
    return [command for command in processes_under(agent.home) if "31337" in command]


def submit(cluster, project, config, ops, *arguments):
    folder = project({"fleet.toml": CPU_ONLY + config, "ops.py": PRELUDE + ops})
    return cluster.fleetctl("submit", folder, "--json", *arguments)


@SANDBOXES
def test_each_fault_costs_one_cell_and_leaves_nothing(cluster, project, settings):
    agent = cluster.start_agent("a", "--device", "cpu", config=settings)
    config = "".join(op(name) + op(f"after_{name}", module="ops:double") for name in MISBEHAVIOUR)
    ops = "".join(f"def {name}(x):\n {body}\n" for name, (body, _, _) in MISBEHAVIOUR.items())
    outcome = submit(cluster, project, ONE_RUNNER + config, ops)
    for name, (_, status, reason) in MISBEHAVIOUR.items():
        assert (outcome.statuses[name], outcome.statuses[f"after_{name}"]) == (status, "passed"), name
        assert reason in outcome.cell(name)["reason"]
    assert 'ops.py", line' in outcome.cell("segfault")["failure"]["trace"]
    assert daemons(agent) == []
    assert max(len(attempt["log"]) for attempt in cluster.attempts(outcome.json["id"])) < 2**20


@SANDBOXES
def test_a_stray_grandchild_is_stopped_with_its_cell(cluster, project, settings):
    agent = cluster.start_agent("a", "--device", "cpu", config=settings)
    outcome = submit(cluster, project, op("stray"), "def stray(x):\n daemon()\n return 2 * x")
    assert outcome.cell()["notes"] == ["the op left processes running, and they were stopped"]
    assert daemons(agent) == []


def test_an_op_is_not_blamed_for_what_its_predecessor_left(cluster, project):
    cluster.start_agent("a", "--device", "cpu")
    ops = """
left = set()
def leaves_a_bias(x): left.add("bias"); return 2 * x
def leaves_a_bomb(x): left.add("bomb"); return 2 * x
def biased(x): return 2 * x + ("bias" in left)
def bombed(x): return os.abort() if "bomb" in left else 2 * x
"""
    config = "".join(op(name) for name in ("leaves_a_bias", "biased", "leaves_a_bomb", "bombed"))
    outcome = submit(cluster, project, '[project]\nname = "heirs"\n' + ONE_RUNNER + config, ops)
    assert outcome.code == 0, outcome
    for name in ("biased", "bombed"):
        assert "passed only in a fresh process" in outcome.cell(name)["notes"][0]


def test_running_out_of_memory_beside_others_is_retried_alone(cluster, project):
    cluster.start_agent("a", "--device", "cpu", config="cpu_slots = 2")
    ops = """
import fcntl
def hungry(x):
    with open(os.path.expanduser("~/.nv/memory"), "w") as memory:
        try:
            fcntl.flock(memory, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            open(os.path.expanduser("~/.nv/starved"), "w").close()
            raise MemoryError from None
        while not os.path.exists(os.path.expanduser("~/.nv/starved")):
            time.sleep(0.01)
        time.sleep(0.5)
    return 2 * x
"""
    outcome = submit(cluster, project, op("a", module="ops:hungry") + op("b", module="ops:hungry"), ops)
    assert outcome.code == 0, outcome
    assert any("alone on the device" in note for cell in outcome.json["cells"] for note in cell["notes"])


def test_an_op_that_changes_its_input_changes_nothing_else(cluster, project):
    cluster.start_agent("a", "--device", "cpu")
    ops = "def in_place(x):\n x *= 2\n return x\ndef zeroes(x):\n x[:] = 0\n return x"
    outcome = submit(cluster, project, op("in_place", inputs=IN_PLACE) + op("zeroes", inputs=IN_PLACE), ops)
    assert outcome.statuses == {"in_place": "passed", "zeroes": "failed"}


def test_the_sandbox_hides_the_agent_and_protects_the_machine(cluster, project, tmp_path):
    shared = tmp_path / "data"
    shared.mkdir()
    (shared / "weights").write_text("2")
    (tmp_path / "private").write_text("not for ops")
    agent = cluster.start_agent("a", "--device", "cpu", config=f"share = ['{shared}']", env={"SECRET": "hunter2"})
    ops = f"""
import glob
def looks_around(x):
    seen = b"".join(open(path, "rb").read() for path in glob.glob("/proc/[0-9]*/environ") if os.access(path, os.R_OK))
    assert b"hunter2" not in seen and b"FLEET_TOKEN" not in seen
    assert not os.path.exists("{tmp_path}/private") and not os.path.exists("{agent.home}/agent.toml")
    assert not os.access("{shared}", os.W_OK) and not os.access("/usr/lib", os.W_OK)
    return int(open("{shared}/weights").read()) * x
"""
    outcome = submit(cluster, project, op("looks_around"), ops)
    assert outcome.code == 0, outcome


def test_untrusted_work_needs_consent_and_gets_no_network_or_cache(cluster, project):
    cluster.start_agent("wary", "--device", "cpu")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        ops = f"""
import socket
def probe(x):
    print("network", socket.socket().connect_ex({listener.getsockname()}) == 0)
    print("cache", os.path.exists(os.path.expanduser("~/.nv/cache")))
    open(os.path.expanduser("~/.nv/cache"), "w").close()
    return 2 * x
"""
        config = "[ci]\nno_agent_timeout = 0\n" + op("probe", dims={"n": [1]})
        assert submit(cluster, project, config, ops, "--untrusted").statuses == {"probe": "no_agent"}
        cluster.stop_agents()
        agent = cluster.start_agent("open", "--device", "cpu", config="accept_untrusted = true")
        runs = [submit(cluster, project, config, ops, *flags).json["id"] for flags in [["--untrusted"], [], []] * 2]
    logs = [cluster.attempts(run)[0]["log"].split()[1:4:2] for run in runs[:4]]
    assert logs == [["False", "False"], ["True", "False"], ["True", "True"], ["False", "False"]]
    wait_for(lambda: not any((agent.home / "agent/untrusted").iterdir()), "untrusted files to be removed")


def test_untrusted_work_finds_no_token_and_no_other_runs_files_even_in_a_shared_folder(cluster, project):
    home = cluster.folder / "agent-a"
    token = write_files(home, {"git/token": cluster.token, "agent/membership.json": cluster.token}) / "git/token"
    config = f"accept_untrusted = true\nshare = ['{home}']"
    cluster.start_agent(
        "a", "--device", "cpu", "--token-file", token, config=config, env={"FLEET_INVITATION": "hunter2"}
    )
    assert submit(cluster, project, op("double"), "").code == 0
    ops = f"""
import glob
def looks_around(x):
    assert os.path.exists("{home}/agent.toml")
    for path in ["{token}", *glob.glob("/proc/[0-9]*/environ"), *glob.glob("/proc/[0-9]*/cmdline")]:
        seen = subprocess.run(["cat", path], capture_output=True).stdout
        assert b"hunter2" not in seen and b"{cluster.token}" not in seen, path
    assert sorted(name[:6] for name in os.listdir("{home}/agent")) == ["runner", "untrus"]
    (scope,) = glob.glob("{home}/agent/untrusted/*")
    assert os.listdir(scope) == ["box"] and len(os.listdir(scope + "/box/workspaces")) == 1
    assert not any(os.access(folder, os.W_OK) for folder in ["/", "/dev", "{home}/agent", scope + "/box"])
    return 2 * x
"""
    outcome = submit(cluster, project, op("looks_around", dims={"n": [1]}), ops, "--untrusted")
    assert outcome.code == 0, outcome


def test_a_host_that_forbids_bubblewrap_says_so_and_takes_only_trusted_work(cluster, project, tmp_path):
    # Stands in for such a host, which a test cannot make of this one.
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions to create a new namespace' >&2\nexit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    path = {"PATH": f"{tmp_path}:/usr/bin:/bin"}
    agent = cluster.start_agent("a", "--device", "cpu", config="accept_untrusted = true", env=path)
    assert "takes only trusted work: this host forbids bubblewrap (bwrap: No permissions" in agent.log.read_text()
    config = "[ci]\nno_agent_timeout = 0\n" + op("double")
    assert submit(cluster, project, config, "").code == 0
    assert submit(cluster, project, config, "", "--untrusted").statuses == {"double": "no_agent"}


def test_trusted_code_cannot_swap_the_agents_folders_for_links(fleetctl, project):
    swaps = "".join(suite(name, ["sh", "-c", f"mv ../../{name} ../../old"]) for name in ("workspaces", "scratch"))
    outcome = fleetctl("run", project({"fleet.toml": CPU_ONLY + swaps}), "--json")
    assert outcome.statuses == {"workspaces": "failed", "scratch": "failed"}


def test_words_about_a_full_disk_excuse_nothing_while_there_is_room(fleetctl, project):
    ops = DOUBLE + "def leaks(x): raise RuntimeError('shm pool: No space left on device')"
    cell = fleetctl("run", project({"fleet.toml": CPU_ONLY + op("leaks"), "ops.py": ops}), "--json").cell()
    assert (cell["status"], cell["attempts"]) == ("failed", 1)


def test_an_agent_that_cannot_confine_its_jobs_takes_none_unless_it_is_told_to(cluster, home, tmp_path):
    refusing = write_files(tmp_path / "bin", {"bwrap": "#!/bin/sh\necho no namespaces >&2; exit 1"})
    (refusing / "bwrap").chmod(0o755)
    variables = {"PATH": f"{refusing}:{os.environ['PATH']}", "FLEET_URL": cluster.url, "FLEET_TOKEN": cluster.token}
    environment = clean_environment(home, **variables)
    del environment["FLEET_ALLOW_UNCONFINED"]

    def start(*flags):
        command = [BIN / "fleet-agent", "--idle-exit=0", "--ephemeral", *flags]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    refused = start()
    assert (refused.returncode, "mend this: this host forbids bubblewrap (no namespaces)" in refused.stderr) == (
        2,
        True,
    ), refused
    assert cluster.get("/agents")["agents"] == []
    assert start("--allow-unconfined").returncode == 0
