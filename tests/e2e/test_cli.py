"""fleetctl as a person meets it."""

import os
import pty
import re
import signal
from xml.etree import ElementTree

import pytest

from tests.support.configs import CPU_ONLY, DOUBLE, op
from tests.support.programs import Fleetctl, clean_environment, lasting_folder, processes_under, wait_for

WRONG = "def wrong(x):\n y = 2 * x\n y[-1] = 1000\n return y\n"
STALLS = "import os, time\ndef stalls(x):\n open(os.path.expanduser('~/.nv/started'), 'w')\n time.sleep(600)\n"


def named(name):
    return f'[project]\nname = "{name}"\n' + op(name)


def test_init_writes_a_project_that_passes_and_overwrites_nothing(fleetctl, tmp_path):
    assert fleetctl("init", cwd=tmp_path).code == 0
    assert f'name = "{tmp_path.name}"' in (tmp_path / "fleet.toml").read_text()
    assert fleetctl("run", cwd=tmp_path).code == 0
    (tmp_path / "fleet.toml").write_text("mine")
    assert fleetctl("init", tmp_path).code == 2
    assert (tmp_path / "fleet.toml").read_text() == "mine"


def test_discovery(fleetctl, project):
    files = {"fleet.toml": named("top"), "gpuemu.toml": named("beside"), "a/gpuemu.toml": named("near"), "a/b/x": ""}
    folder = project({**files, "one.toml": named("one"), "two.toml": named("two")})

    def found(*arguments, **options):
        return fleetctl("check", "--json", *arguments, **options).json["ops"]

    assert found(folder) == ["top"]
    assert found(cwd=folder / "a/b") == ["near"]
    assert found(cwd=folder, env={"GPUEMU_CONFIG": "two.toml"}) == ["two"]
    assert found(cwd=folder, env={"GPUEMU_CONFIG": "two.toml", "FLEET_CONFIG": "one.toml"}) == ["one"]
    assert "FLEET_CONFIG names 'gone.toml'" in fleetctl("check", folder, env={"FLEET_CONFIG": "gone.toml"}).err
    assert "no fleet.toml or gpuemu.toml" in fleetctl("check", folder.parent).err


def test_check_and_plan_need_no_database(project, tmp_path):
    fleetctl = Fleetctl(clean_environment(tmp_path / "home"))
    folder = project({"fleet.toml": op("double", dtypes=["float32", "bf16"])})
    assert fleetctl("check", folder).code == 0
    plan = fleetctl("plan", folder, "--arch", "turing,hopper")
    assert "unsupported: double bfloat16 turing\n  turing has no bf16" in plan.out
    assert "4 cells: 3 queued, 1 unsupported; 6 cases to run" in plan.out
    assert not (tmp_path / "home/postgres").exists()


def test_a_pipe_gets_plain_lines_the_failure_and_the_matrix(fleetctl, project):
    config = CPU_ONLY + op("double") + op("wrong", dims={"n": [4]}, tolerances={"f32": {"atol": 0.5, "rtol": 0.25}})
    outcome = fleetctl("run", project({"fleet.toml": config, "ops.py": DOUBLE + WRONG}))
    assert not re.search("[\x1b\r]", outcome.out + outcome.err)
    assert "passed      double float32 cpu: 2 cases\n" in outcome.out
    assert re.search(r"case +g1:[0-9a-f]{8}:n=4 ", outcome.out)
    assert re.search(r"worst +output\[3\] is 1000, expected -?\d\.\d+", outcome.out)
    assert "tolerance  atol 0.5 + rtol 0.25 * |expected|" in outcome.out
    assert "on cpu  float32\ndouble  passed\nwrong   failed\n" in outcome.out
    assert re.match(r"Run \d+ failed: 1 passed, 1 failed; 3 cases", outcome.out.splitlines()[-1])


def test_a_terminal_gets_live_progress_that_users_text_cannot_drive(fleetctl, project):
    ops = DOUBLE + "import time\ndef noisy(x):\n time.sleep(1)\n raise ValueError('\\x1b[2Jgone')"
    folder = project({"fleet.toml": CPU_ONLY + op("noisy"), "ops.py": ops})
    ours, theirs = pty.openpty()
    process = fleetctl.start("run", folder, stdout=theirs, env={"TERM": "xterm", "NO_COLOR": ""})
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError, match="Input/output"):  # noqa: PT012
        while True:
            shown += terminal.read(4096)
    assert fleetctl.finish(process).code == 1
    assert b"] 0/1  1 running" in shown
    assert b"\x1b[1;31mfailed" in shown
    assert b"gone" in shown
    assert b"\x1b[2J" not in shown


def test_junit_is_green_only_when_the_run_is(fleetctl, project, tmp_path):
    odd = "<a & 'b'> \"é\""
    config = (
        op(odd, module="ops:double")
        + op("raises")
        + op("nothing", module=None)
        + op("elsewhere", module="ops:double", requires={"archs": ["hopper"]})
    )
    ops = DOUBLE + "def raises(x): raise ValueError('\\x00\\x08 ]]> \\uffff')"
    folder = project({"fleet.toml": CPU_ONLY + config, "ops.py": ops})
    report = tmp_path / "new/junit.xml"

    def counts(*arguments):
        fleetctl("run", folder, "--junit", report, *arguments)
        root = ElementTree.parse(report).getroot()
        return [int(root.get(name)) for name in ("tests", "failures", "errors", "skipped")]

    assert counts() == [4, 1, 1, 1]
    assert ElementTree.parse(report).find("*/testcase").get("name") == f"{odd}[float32-cpu]"
    assert counts("--op", "elsewhere") == [2, 0, 1, 1]
    assert counts("--op", odd) == [1, 0, 0, 0]
    assert counts("--set", "ci.nonsense=1") == [1, 0, 1, 0]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_process_and_is_incomplete(project, tmp_path, how):
    home = tmp_path / "home"
    fleetctl = Fleetctl(clean_environment(home))
    process = fleetctl.start("run", project({"fleet.toml": CPU_ONLY + op("stalls"), "ops.py": DOUBLE + STALLS}))
    wait_for((lasting_folder(home) / "started").exists, "the op to start")
    process.send_signal(how)
    outcome = fleetctl.finish(process)
    if how == signal.SIGKILL:
        wait_for(lambda: not processes_under(home), "the orphans to end")
    else:
        assert (outcome.code, processes_under(home)) == (3, [])
        assert "cancelled" in outcome.out
    assert fleetctl("status", 1).code == 3


def test_ctrl_c_cancels_a_submitted_run(cluster, project):
    agent = cluster.start_agent("a", "--device", "cpu")
    folder = project({"fleet.toml": CPU_ONLY + op("stalls"), "ops.py": DOUBLE + STALLS})
    process = cluster.fleetctl.start("submit", folder, "--json")
    wait_for((agent.lasting / "started").exists, "the op to start")
    process.send_signal(signal.SIGINT)
    outcome = cluster.fleetctl.finish(process)
    assert (outcome.code, outcome.statuses) == (3, {"stalls": "cancelled"})


def test_two_local_runs_at_once_share_a_new_home(project, tmp_path):
    home = tmp_path / ("a home with spaces and 'quotes', " + "deep" * 30)
    fleetctl = Fleetctl(clean_environment(home))
    meets = """
import os, time
def meet(mine, theirs):
    open(os.path.expanduser(f"~/.nv/{mine}"), "w")
    while not os.path.exists(os.path.expanduser(f"~/.nv/{theirs}")):
        time.sleep(0.02)
def early(x): meet("early", "late"); return 2 * x
def late(x): meet("late", "early"); time.sleep(1); return 3 * x
"""
    folder = project({"fleet.toml": CPU_ONLY + op("early") + op("late"), "ops.py": DOUBLE + meets})
    processes = [fleetctl.start("run", folder, "--json", "--op", name) for name in ("early", "late")]
    assert [fleetctl.finish(each).statuses for each in processes] == [{"early": "passed"}, {"late": "failed"}]
    assert processes_under(home) == []
    assert sorted(run["status"] for run in fleetctl("status", "--json").json["runs"]) == ["failed", "passed"]


def test_local_runs_keep_their_logs_and_can_be_rerun(fleetctl, project):
    ops = r"""
import os
def once(x):
    print("naïve \xff")
    os.write(2, b"\xfe\0")
    os.mkdir(os.path.expanduser("~/.nv/once"))
"""
    folder = project({"fleet.toml": CPU_ONLY + op("once"), "ops.py": DOUBLE + ops})
    run = fleetctl("run", folder, "--json").json["id"]
    assert "naïve ÿ\n\ufffd\ufffd" in fleetctl("logs", run, "--dtype", "F32").out
    assert "FileExistsError" in fleetctl("rerun", "--json").cell()["reason"]
    assert "there is no run 999" in fleetctl("status", 999).err


def test_doctor_names_what_is_wrong(fleetctl):
    assert fleetctl("doctor").code == 0
    outcome = fleetctl("doctor", "--json", env={"FLEET_PYTHON": "/no/python"})
    (problem,) = [check for check in outcome.json["checks"] if check["status"] == "problem"]
    assert outcome.code == 1
    assert "/no/python is not a program" in problem["detail"]


def test_a_machine_that_is_not_set_up_never_gives_a_verdict(fleetctl, project, tmp_path):
    folder = project({"fleet.toml": CPU_ONLY + op("double"), "ops.py": DOUBLE, "agent.toml": "lables = []"})
    outcome = fleetctl("run", folder, "--json", env={"FLEET_PYTHON": "/bin/false"})
    assert (outcome.code, outcome.cell()["status"]) == (3, "error")
    assert "no usable Python" in outcome.cell()["reason"]
    outcome = fleetctl("run", folder, env={"FLEET_AGENT_CONFIG": str(folder / "agent.toml")})
    assert outcome.code == 2
    assert "agent.toml:1: unknown key 'lables'" in outcome.err


def test_submit_says_what_it_lacks(fleetctl, cluster, project):
    folder = project({"fleet.toml": op("double")})
    unnamed = fleetctl("submit", folder)
    assert (unnamed.code, "set FLEET_URL" in unnamed.err) == (2, True)
    refused = cluster.fleetctl("submit", folder, env={"FLEET_TOKEN": "wrong"})
    assert (refused.code, "unknown or revoked" in refused.err) == (2, True)
    unreachable = cluster.fleetctl("submit", folder, env={"FLEET_URL": "http://127.0.0.1:0"})
    assert (unreachable.code, "cannot reach the coordinator" in unreachable.err) == (3, True)
