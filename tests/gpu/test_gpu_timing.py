"""Timing on a real GPU. Every bound here is several times wider than what tells right from wrong."""

import re
import subprocess
import sys

import pytest

from tests.support.configs import op
from tests.support.programs import Cluster, wait_for
from tests.support.timed_kernels import SOURCE, pin_as_base, timed_kernel

SPILLING = SOURCE.replace("BLOCK = 1024", "BLOCK = 16384").replace("MOST_REGISTERS = None", "MOST_REGISTERS = 32")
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
    config = "".join(
        timed_kernel(name, 1 << 16) for name in ("double", "slow_on_the_host", "waits", "on_default_stream")
    )
    outcome = submit(cluster, project, config)
    assert outcome.code == 0, outcome
    plain, slow, waits, default = (cell["benchmarks"][0] for cell in outcome.json["cells"])
    assert [each["timer"] for each in (plain, slow, waits, default)] == ["kernels", "kernels", "events", "kernels"]
    assert max(slow["head"]["median"], default["head"]["median"]) < 2 * plain["head"]["median"]
    assert "memcpy to the host" in [kernel["head"]["name"] for kernel in waits["kernels"]]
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


def compare(cluster, project, config, source):
    folder = project({"fleet.toml": config, "kernels.py": SOURCE})
    flags = pin_as_base(cluster, folder)
    return cluster.fleetctl("submit", project({"kernels.py": source}), "--json", *flags)


def test_a_slowdown_is_traced_to_its_kernel(cluster, project):
    outcome = compare(cluster, project, timed_kernel("hoard"), SPILLING.replace("PASSES = 1", "PASSES = 2"))
    (benchmark,) = outcome.cell()["benchmarks"]
    assert (outcome.code, benchmark["verdict"]) == (1, "slower"), outcome
    (kernel,) = benchmark["kernels"]
    print(kernel)
    assert kernel["head"]["name"] == "_hoard"
    assert kernel["head"]["microseconds"] > 2 * kernel["base"]["microseconds"]
    assert re.fullmatch(
        r"1 → 2 launches, grid 1024 → 64, \d+ → 32 registers, 0 → \d+ bytes of local memory", kernel["change"]
    )


def test_a_new_wait_is_slower_and_a_tuner_takes_more_processes(cluster, project):
    config = timed_kernel("double", 1 << 16) + timed_kernel("tunes")
    outcome = compare(cluster, project, config, SOURCE + "\ndouble = waits\n")
    waits, tunes = (cell["benchmarks"][0] for cell in outcome.json["cells"])
    assert (waits["verdict"], waits["timer"]) == ("slower", "events"), outcome
    assert tunes["verdict"] != "slower"
    assert tunes["head"]["processes"] >= 6


def test_tritons_kernels_get_artifact_checks(cluster, project):
    def checked(name, function, **checks):
        keys = {"frameworks": ["pytorch"], "reference": "kernels:reference", "dims": {"n": [1024]}}
        return op(name, module=f"kernels:{function}", artifact_checks=checks, **keys)

    config = [
        checked(
            "sound", "iterate", max_spills=0, max_registers=64, required_patterns="fma", forbidden_patterns="_iterate"
        ),
        checked("sine", "sine", max_spills=0),
        checked("spills", "hoard", max_spills=0),
        checked("lacks", "iterate", required_patterns="wgmma"),
        checked("tunes", "tunes", max_registers=1),
        checked("no_triton", "double", max_spills=0),
    ]
    outcome = cluster.fleetctl("submit", project({"fleet.toml": "".join(config), "kernels.py": SPILLING}), "--json")
    print([(cell["reason"], cell["kernel"]) for cell in outcome.json["cells"]])
    assert list(outcome.statuses.values()) == ["passed", "passed", "failed", "failed", "failed", "not_tested"], outcome
    assert "bytes of spills, over max_spills = 0" in outcome.cell("spills")["reason"]
    assert outcome.cell("tunes")["kernel"]["source"] == "2 compiled kernels"


JAX = """
import jax
import numpy as np

jitted = jax.jit(lambda x: 2 * x)
eager = lambda x: 4 * x - 2 * x
through_the_host = lambda x: 2 * jax.device_put(np.array(x))
"""


def test_jax_is_timed_on_the_device(cluster, project):
    pytest.importorskip("jax")
    keys = {"frameworks": ["jax"], "reference": "refs:double", "dims": {"n": [1024]}}
    keys["benchmark"] = {"cases": {"n": 1 << 16}, "reference": False}
    config = "".join(op(name, module=f"ops:{name}", **keys) for name in ("jitted", "eager", "through_the_host"))
    files = {"fleet.toml": config, "ops.py": JAX, "refs.py": "def double(x):\n    return x + x\n"}
    outcome = cluster.fleetctl("submit", project(files), "--json")
    assert outcome.code == 0, outcome
    jitted, eager, hosted = (cell["benchmarks"][0] for cell in outcome.json["cells"])
    print([(each["head"], each["kernels"]) for each in (jitted, eager, hosted)])
    assert [each["timer"] for each in (jitted, eager, hosted)] == ["kernels", "kernels", "host"]
    assert jitted["head"]["median"] < eager["head"]["median"] < hosted["head"]["median"]
    assert [kernel["head"]["launches"] for kernel in jitted["kernels"]] == [1]


def test_a_foreign_process_is_waited_out(cluster, project):
    with subprocess.Popen([sys.executable, "-c", HOG], stdout=subprocess.PIPE) as hog:
        try:
            assert hog.stdout.readline() == b"busy\n"
            run = submit(cluster, project, timed_kernel("double"), "--detach").json["id"]
            wait_for(lambda: "waiting for another process" in str(cluster.attempts(run)), "the agent to see it", 20)
        finally:
            hog.kill()
    assert cluster.await_run(run).code == 0
