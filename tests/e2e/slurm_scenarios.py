"""Agents that a real Slurm starts. test_slurm.py runs these, in a network of their own."""

import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import slurm as real_slurm
from tests.support.configs import CPU_ONLY, entry, op, sleepers
from tests.support.programs import BIN, Cluster, processes_under, wait_for, write_files

# Only a login shell reads it, as with the files of /etc/profile.d that define `module`.
PROFILE = "module() { export LOADED=$2; }\nexport PATH=/usr/bin:/bin FLEET_TOKEN=the-owners\n"


def default_outputs(cluster):
    invited = cluster.get("/audit?action=agent.invite")["entries"]
    return [Path(f"/tmp/gpufleet-{each['subject'].removeprefix('default/')}.out") for each in invited]


@pytest.fixture(scope="module")
def slurm():
    # The paths of its sockets must be short.
    with tempfile.TemporaryDirectory() as folder, real_slurm.Slurm(Path(folder)) as started:
        wait_for(lambda: "idle" in started("sinfo"), "the node", 60)
        yield started


@pytest.fixture
def fleet_of(slurm, tmp_path, monkeypatch):
    """Restarts a coordinator with one kind of agent."""
    # As under systemd, jobs cannot write in the coordinator's folder. Root could in any but this.
    monkeypatch.chdir("/proc")
    write_files(tmp_path / "home", {".bash_profile": PROFILE})

    def restart(*sbatch, **keys):
        setup = f"module load cuda; export FLEET_HOME={tmp_path}/node FLEET_PYTHON={sys.executable}\n"
        setup += f"env > {tmp_path}/variables"
        kind = {
            "name": "cpu",
            "arch": "cpu",
            "max_agents": 2,
            "idle_seconds": 2,
            "seconds_per_agent": 1,
            "setup": setup,
        }
        kind |= {"sbatch": list(sbatch), **keys}
        (tmp_path / "slurm.toml").write_text(f'url = "{cluster.url}"\npoll_seconds = 0.3\n' + entry("agents", kind))
        cluster.environment |= {"SLURM_CONF": str(slurm.config), "FLEET_SLURM_CONFIG": str(tmp_path / "slurm.toml")}
        cluster.environment |= {"HOME": str(tmp_path / "home"), "PATH": f"{BIN}:{real_slurm.PATH}"}
        cluster.coordinator.stop()
        cluster.start_coordinator()
        return cluster

    with Cluster(tmp_path, "--no-agent-timeout=0") as cluster:
        yield restart
        for output in default_outputs(cluster):
            output.unlink(missing_ok=True)


@pytest.fixture
def work(project):
    ops = "".join(op(f"op{i}", module="ops:nap", dims={"n": [3]}) for i in range(30))
    return project({"fleet.toml": CPU_ONLY + ops, "ops.py": sleepers(nap=100)})


def test_waiting_cells_start_agents_up_to_the_cap_and_idle_ones_release_their_nodes(slurm, fleet_of, work, tmp_path):
    cluster = fleet_of(labels=["from slurm"])
    assert ("on demand" in cluster.fleetctl("agents").out, slurm("squeue", "--noheader")) == (True, "")
    outcome = cluster.fleetctl("submit", work, "--json")
    assert outcome.code == 0, outcome
    assert len(cluster.get("/audit?action=agent.invite")["entries"]) == 2

    wait_for(lambda: not slurm("squeue", "--noheader"), "the agents to exit")
    assert slurm("squeue", "--noheader", "--states=all", "--format=%T").split() == ["COMPLETED"] * 2
    assert [agent["name"] for agent in cluster.get("/agents")["agents"]] == ["slurm:cpu"]
    wait_for(lambda: cluster.admin("token", "list").out == "", "their tokens to be revoked")
    wait_for(lambda: not processes_under(tmp_path / "node"), "their processes to end")
    variables = (tmp_path / "variables").read_text()
    assert [text in variables for text in (cluster.token, "the-owners", "LOADED=cuda")] == [False, False, True]


def test_a_job_that_fails_leaves_its_cause_where_the_run_says(fleet_of, work):
    cluster = fleet_of(setup="echo no such module; false")
    reason = cluster.fleetctl("submit", work, "--json", "--op", "op0").cell()["reason"]
    (output,) = [each for each in default_outputs(cluster) if f"ended before its agent enrolled; {each} on" in reason]
    assert ("no such module" in output.read_text(), output.stat().st_mode & 0o77) == (True, 0)


@pytest.mark.parametrize("option", ["--chdir={}", "--output={}/slurm-%j.out"])
def test_a_kind_can_say_where_its_output_goes(fleet_of, work, tmp_path, option):
    cluster = fleet_of(option.format(tmp_path), setup="false")
    cluster.submit(work, "--op", "op0")
    wait_for(lambda: list(tmp_path.glob("slurm-*.out")), "the job's output", 60)


def test_cells_wait_for_a_pending_job_which_is_cancelled_with_them(slurm, fleet_of, work):
    cluster = fleet_of("--partition=closed", max_agents=1)
    run = cluster.submit(work)
    wait_for(lambda: "is pending (PartitionDown)" in str(cluster.get(f"/runs/{run}")["waiting"]), "Slurm's reason", 60)
    cluster.fleetctl("cancel", run)
    wait_for(lambda: not slurm("squeue", "--noheader"), "the job to be cancelled")


@pytest.mark.parametrize(
    ("sbatch", "keys", "cause"),
    [
        (["--partition=typo"], {}, "invalid partition"),
        ([], {"environments": ["absent"], "idle_seconds": 0.2}, "could run none of the cells"),
        (["--partition=closed"], {"max_pending_seconds": 1}, "after 1 s, Slurm job"),
    ],
)
def test_a_run_whose_agents_cannot_start_is_incomplete_and_says_why(fleet_of, work, sbatch, keys, cause):
    wanting = [f"--set=ops.op0.environment={name}" for name in keys.get("environments", [])]
    outcome = fleet_of(*sbatch, **keys).fleetctl("submit", work, "--json", "--op", "op0", *wanting)
    assert (outcome.code, outcome.cell()["status"], cause in outcome.cell()["reason"]) == (3, "no_agent", True), outcome
