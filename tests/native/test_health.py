"""Telling a bad card from bad code. The card is doubles/nvidia.cpp, whose ailments are files that an op can write."""

import pytest

from tests.support.configs import CPU_ONLY, DOUBLE, op, suite, timed_op
from tests.support.programs import lasting_folder, scope_of, wait_for, write_files


@pytest.fixture
def start_card(cluster, driver):
    def start(**ailments):
        state = write_files(lasting_folder(cluster.folder / "agent-card"), ailments)
        variables = {"LD_LIBRARY_PATH": str(driver), "NVIDIA_DOUBLE": str(state)}
        return cluster.start_agent("card", "--device", "gpu", env=variables)

    yield start
    release(cluster)


def evidence(cluster):
    return [
        use["quarantine"] for agent in cluster.get("/agents")["agents"] for use in agent["use"] if use["quarantine"]
    ]


def release(cluster):
    for quarantine in [use["quarantine_id"] for agent in cluster.get("/agents")["agents"] for use in agent["use"]]:
        assert not quarantine or cluster.request("DELETE", f"/quarantines/{quarantine}")[0] == 200


def submit_script(cluster, project, script):
    config = '[matrix]\narchs = ["sm_90"]\n' + suite("script", ["sh", "script.sh"])
    return cluster.submit(project({"fleet.toml": config, "script.sh": script}))


@pytest.mark.parametrize(
    ("file", "value", "expected"),
    [
        ("uncorrected", 3, "uncorrected ECC errors rose from 2 to 3"),
        ("xid", 79, "Xid 79: the GPU has fallen off the bus"),
    ],
)
def test_a_failure_with_a_hardware_error_is_rerun_and_not_reported(cluster, project, start_card, file, value, expected):
    agent = start_card(uncorrected="2")
    wait_for(lambda: "passed its self-test" in agent.log.read_text(), "the first check")
    run = submit_script(cluster, project, f"mkdir ~/.nv/once || exit 0; echo {value} > ~/.nv/{file}; exit 1")
    assert wait_for(lambda: evidence(cluster), "a quarantine") == [expected]
    assert cluster.get(f"/runs/{run}")["cells"][0]["status"] == "queued"

    release(cluster)
    assert cluster.await_run(run).code == 0
    assert evidence(cluster) == []
    assert agent.log.read_text().count("passed its self-test") == 2


def test_a_crash_with_a_kernels_own_xid_is_the_codes_fault(cluster, project, start_card):
    agent = start_card(uncorrected="2")
    wait_for(lambda: "passed its self-test" in agent.log.read_text(), "the first check")
    run = submit_script(cluster, project, "echo 31 > ~/.nv/xid; kill -ABRT $$")
    assert cluster.await_run(run).cell()["status"] == "failed"
    assert evidence(cluster) == []
    assert not (agent.lasting / "xid").exists()
    assert agent.log.read_text().count("passed its self-test") == 2


@pytest.mark.parametrize(
    ("ailment", "expected"),
    [
        ("echo 79 > ~/.nv/xid", ["Xid 79: the GPU has fallen off the bus"]),
        ("echo 3 > ~/.nv/xid_instance; echo 94 > ~/.nv/xid", ["Xid 94: a contained memory error"]),
        ("echo 5 > ~/.nv/xid_instance; echo 94 > ~/.nv/xid", []),
        ("echo 1 > ~/.nv/uncorrected", ["uncorrected ECC errors rose from 0 to 1"]),
    ],
    ids=["card", "own_instance", "other_instance", "ecc"],
)
def test_a_mig_instance_has_its_cards_errors_and_not_its_neighbours(cluster, project, start_card, ailment, expected):
    agent = start_card(mig="3")
    wait_for(lambda: "passed its self-test" in agent.log.read_text(), "the first check")
    run = submit_script(cluster, project, f"{ailment}; exit 1")
    wait_for(lambda: evidence(cluster) or cluster.get(f"/runs/{run}")["cells"][0]["status"] == "failed", "an outcome")
    assert (evidence(cluster), (agent.lasting / "xid").exists()) == (expected, False)


def test_a_benchmark_does_not_wait_for_a_process_on_a_mig_instance_that_tells_no_load(cluster, project, start_card):
    start_card(mig="3", processes="1")
    ops = "import ctypes\nctypes.CDLL('libcuda.so.1').cuDevicePrimaryCtxRetain()\n" + DOUBLE
    config = '[matrix]\narchs = ["sm_90"]\n[ci]\ntest_timeout = 20\n' + timed_op("double")
    outcome = cluster.fleetctl("submit", project({"fleet.toml": config, "ops.py": ops}), "--json")
    assert outcome.code == 0, outcome
    assert any("does not tell whether" in note for note in outcome.cell()["benchmarks"][0]["notes"])


def test_a_stuck_bit_is_found_at_the_start_and_again_after_a_release(cluster, project, start_card):
    agent = start_card(stuck_bits="4")
    assert "the self-test failed: byte 67108864 of 134217728" in wait_for(lambda: evidence(cluster), "a quarantine")[0]
    run = submit_script(cluster, project, "touch ~/.nv/ran")
    release(cluster)
    wait_for(lambda: evidence(cluster), "the next quarantine")
    assert not (agent.lasting / "ran").exists()

    (agent.lasting / "stuck_bits").unlink()
    release(cluster)
    assert cluster.await_run(run).code == 0


def test_the_owners_check_is_asked_after_a_failure_and_never_after_a_pass(cluster, project, tmp_path):
    check = f'echo "$1" >> {tmp_path}/asked; cd "$FLEET_HOME/agent/{scope_of()}/box/home/.nv"; ! cat fan 2>/dev/null'
    config = f"health_command = ['sh', '{write_files(tmp_path, {'check': check})}/check']"
    cluster.start_agent("ailing", "--device", "cpu", config=config)
    sound = project({"fleet.toml": CPU_ONLY + op("a", module="ops:double") + op("double"), "ops.py": DOUBLE})
    assert cluster.fleetctl("submit", sound).code == 0
    assert (tmp_path / "asked").read_text() == "cpu\n"

    ops = """
import pathlib
def hot(x):
    is_ailing = "agent-ailing" in str(pathlib.Path.home())
    (pathlib.Path.home() / ".nv/fan").write_text("the fan has stopped")
    return 2 * x + is_ailing
"""
    run = cluster.submit(project({"fleet.toml": CPU_ONLY + op("hot"), "ops.py": DOUBLE + ops}))
    found = wait_for(lambda: evidence(cluster), "a quarantine")
    assert found == ["health_command exited with status 1: the fan has stopped"]
    cluster.start_agent("sound", "--device", "cpu")
    cell = cluster.await_run(run).cell()
    assert (cell["status"], cell["ran_on"]["agent"]) == ("passed", "sound")
    release(cluster)


def test_damage_from_before_is_not_held_against_the_first_cell(cluster, project):
    run = cluster.submit(project({"fleet.toml": CPU_ONLY + op("double"), "ops.py": DOUBLE}))
    for count, name in enumerate("ab", 1):
        cluster.start_agent(name, "--device", "cpu", config="health_command = ['sh', '-c', 'sleep 1; kill -9 $$']")
        wait_for(lambda count=count: len(evidence(cluster)) == count, "a quarantine")
    cluster.start_agent("sound", "--device", "cpu")
    cell = cluster.await_run(run).cell()
    assert (cell["status"], cell["attempts"], len(evidence(cluster))) == ("passed", 1, 2)
    release(cluster)
