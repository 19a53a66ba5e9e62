"""Timing on a real GPU. Every bound here is several times wider than what tells right from wrong."""

import subprocess
import sys

import pytest

from tests.support.programs import Cluster, wait_for
from tests.support.timed_kernels import SOURCE, pin_as_base, timed_kernel

HOG = """
import torch
x = torch.ones(8192, 8192, device="cuda")
(x @ x).sum().item()
print("busy", flush=True)
while True:
    (x @ x).sum().item()
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """With one agent for all tests, which stays warm."""
    with Cluster(tmp_path_factory.mktemp("timing")) as cluster:
        cluster.start_agent("gpu", "--device", "cuda:0")
        yield cluster


def submit(cluster, project, config, *flags):
    return cluster.fleetctl("submit", project({"fleet.toml": config, "kernels.py": SOURCE}), "--json", *flags)


def test_the_held_stream_keeps_the_host_out_of_the_time(cluster, project):
    config = "".join(timed_kernel(name, 1 << 16) for name in ("double", "slow_on_the_host", "waits"))
    outcome = submit(cluster, project, config)
    assert outcome.code == 0, outcome
    plain, slow, waits = (cell["benchmarks"][0] for cell in outcome.json["cells"])
    assert (plain["timer"], slow["timer"], waits["timer"]) == ("held_events", "held_events", "events")
    assert slow["head"]["median"] < 2 * plain["head"]["median"]
    assert "includes launching" in str(waits["notes"])

    stored = cluster.fleetctl("timings").json["benchmarks"][0]
    print(plain["head"], stored["platform"], stored["card_states"])
    assert stored["platform"]["uuid"].startswith(("GPU-", "MIG-"))
    assert {"torch", "triton", "cuda"} < stored["platform"]["versions"].keys()
    assert all(
        card["core_mhz"] and card["memory_mhz"] and card["throttle_reasons"] is not None
        for card in stored["card_states"]
    )


def test_work_on_a_side_stream_is_noticed(cluster, project):
    escaping = ["never_joins", "starts_early", "escapes_wholly"]
    outcome = submit(cluster, project, "".join(map(timed_kernel, [*escaping, "forks_and_joins"])))
    assert (outcome.code, outcome.statuses) == (3, {**dict.fromkeys(escaping, "error"), "forks_and_joins": "passed"}), (
        outcome
    )
    assert all("a stream that the timer does not see" in outcome.cell(name)["reason"] for name in escaping)


def test_roofline_and_speedup(cluster, project):
    work = {"bytes": "2 * n * itemsize", "reference": True}
    config = timed_kernel("double", 1 << 24, flops="n", **work) + timed_kernel("iterate", flops="4000 * n", **work)
    outcome = submit(cluster, project, config)
    assert outcome.code == 0, outcome
    double, iterate = (cell["benchmarks"][0] for cell in outcome.json["cells"])
    print(double["roofline"], iterate["roofline"], double["speedup"], iterate["speedup"])
    assert (double["roofline"]["bound"], iterate["roofline"]["bound"]) == ("memory_bound", "compute_bound")
    assert 0.3 < double["roofline"]["efficiency"] < 1.5
    assert iterate["speedup"] < 0.5 < double["speedup"] < 2


def test_twice_the_work_is_slower(cluster, project):
    folder = project({"fleet.toml": timed_kernel("iterate"), "kernels.py": SOURCE})
    flags = pin_as_base(cluster, folder)
    project({"kernels.py": SOURCE.replace("ROUNDS = 2000", "ROUNDS = 4000")})
    outcome = cluster.fleetctl("submit", folder, "--json", *flags)
    assert (outcome.code, outcome.cell()["benchmarks"][0]["verdict"]) == (1, "slower"), outcome


def test_a_foreign_process_is_waited_out(cluster, project):
    with subprocess.Popen([sys.executable, "-c", HOG], stdout=subprocess.PIPE) as hog:
        try:
            assert hog.stdout.readline() == b"busy\n"
            run = submit(cluster, project, timed_kernel("double"), "--detach").json["id"]
            wait_for(lambda: "waiting for another process" in str(cluster.attempts(run)), "the agent to see it", 20)
        finally:
            hog.kill()
    assert cluster.await_run(run).code == 0
