"""Cells with several GPUs. The agents are played, or have the double of AMD's runtime."""

from tests.native.targets import THREE_CARDS
from tests.support.configs import suite
from tests.support.played_agent import PASSED
from tests.support.programs import wait_for

MATRIX = '[matrix]\narchs = ["sm_90"]\n'


def devices_of(shard):
    return sorted([shard["device"], *shard["companions"]])


def test_a_cell_with_several_gpus_is_not_starved_and_has_them_alone(cluster, play, project):
    agent = play("box", count=3)
    small = cluster.submit(project({"fleet.toml": MATRIX + "".join(suite(f"s{n}", "true") for n in range(200))}))
    held = {shard["device"]: shard for shard in agent.sync()["granted"]}
    pair = cluster.submit(project({"fleet.toml": '[project]\nname = "b"\n' + MATRIX + suite("pair", "true", gpus=2)}))

    def finish(device):
        agent.finish(held.pop(device))
        granted = agent.sync(shard["token"] for shard in held.values())["granted"]
        held.update({shard["device"]: shard for shard in granted})
        return [(shard["run"], devices_of(shard)) for shard in granted]

    assert finish("cuda:2") == []
    assert finish("cuda:1") == [(pair, ["cuda:1", "cuda:2"])]
    assert finish("cuda:0") == [(small, ["cuda:0"])]
    assert sorted(finish("cuda:1")) == [(small, ["cuda:1"]), (small, ["cuda:2"])]
    assert cluster.await_run(pair).code == 0


def test_torchrun_starts_a_process_for_each_gpu(fleetctl, project, current_torch):
    adds = """
        import os, torch, torch.distributed as group
        group.init_process_group("gloo")
        total = torch.ones(1)
        group.all_reduce(total)
        assert total == len(os.environ["HIP_VISIBLE_DEVICES"].split(",")) == 2
        assert os.environ["MASTER_PORT"] != "29500"
    """
    config = suite("pair", "python3 -m torch.distributed.run adds.py", gpus=2, variables={"GLOO_SOCKET_IFNAME": "lo"})
    outcome = fleetctl(
        "run", project({"fleet.toml": config, "adds.py": adds}), "--arch=gfx1030", env=current_torch | THREE_CARDS
    )
    assert outcome.code == 0, outcome


def test_a_quarantined_card_is_never_among_them(cluster, play, project):
    agent = play("box", count=3)
    run = cluster.submit(project({"fleet.toml": MATRIX + suite("pair", "true", gpus=2)}))
    (first,) = agent.sync()["granted"]
    agent.post("reports", reports=[], ailments=[{"device": first["companions"][0], "evidence": "ECC errors"}])
    agent.report(first, result=PASSED)
    (second,) = wait_for(lambda: agent.sync()["granted"], "another try")
    assert (devices_of(first), devices_of(second)) == (["cuda:0", "cuda:1"], ["cuda:0", "cuda:2"])
    assert cluster.get(f"/runs/{run}")["status"] == "running"

    three = cluster.submit(
        project({"fleet.toml": MATRIX + suite("three", "true", gpus=3)}), "--set=ci.no_agent_timeout=0"
    )
    assert "cuda:1 is quarantined" in cluster.await_run(three).cell()["reason"]
    four = cluster.submit(
        project({"fleet.toml": MATRIX + suite("four", "true", gpus=4)}), "--set=ci.no_agent_timeout=0"
    )
    assert "lacks 4 GPUs of one model" in cluster.await_run(four).cell()["reason"]
    for each in cluster.get("/quarantines")["quarantines"]:
        cluster.request("DELETE", f"/quarantines/{each['id']}")
