"""Health checks and leftovers. Needs an NVIDIA GPU with ECC, nvcc and PyTorch. scripts/gpu-check runs these."""

import json
import os
import re
import signal
import subprocess

import pytest

from tests.support.configs import DOUBLE, kernel, op, suite
from tests.support.processes import children_of
from tests.support.programs import BIN, clean_environment, processes_under, wait_for

ON_GPU = '[matrix]\narchs = ["native"]\n'
KERNELS = """
extern "C" __global__ void stray(const float* x, float* out) { out[1ULL << 40] = x[0]; }
extern "C" __global__ void sound(const float* x, float* out) { out[threadIdx.x] = x[threadIdx.x]; }
"""
HOARDER = """
import pathlib, signal, time, torch
kept = torch.ones(4 << 30, dtype=torch.uint8, device="cuda")
torch.cuda.synchronize()
signal.signal(signal.SIGTERM, lambda *_: (pathlib.Path.home() / ".nv/warned").touch())
(pathlib.Path.home() / ".nv/holding").touch()
time.sleep(600)
"""


def ask_driver(field):
    """Summed over the cards."""
    answer = subprocess.check_output(["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader,nounits"], text=True)
    return sum(map(int, answer.split()))


def quarantines(cluster):
    return [
        use["quarantine"] for agent in cluster.get("/agents")["agents"] for use in agent["use"] if use["quarantine"]
    ]


def test_the_self_test_passes_and_the_counters_agree_with_nvidia_smi(cluster, tmp_path):
    described = subprocess.check_output([BIN / "fleet-agent", "--describe"], env=clean_environment(tmp_path))
    devices = [device for device in json.loads(described)["agent"]["devices"] if device["arch"] != "cpu"]
    assert subprocess.run([BIN / "fleet-agent", "--self-test", json.dumps(devices[0])]).returncode == 0

    log = cluster.start_agent("a", "--device", "gpu").log
    wait_for(lambda: log.read_text().count("passed its self-test") == len(devices) or quarantines(cluster), "checks")
    assert quarantines(cluster) == []
    counts = [int(count) for count in re.findall(r"starts with (\d+) uncorrected ECC errors", log.read_text())]
    assert (len(counts), sum(counts)) == (len(devices), ask_driver("ecc.errors.uncorrected.volatile.total"))


def test_an_illegal_access_is_followed_by_a_self_test_and_quarantines_nothing(cluster, project):
    agent = cluster.start_agent("a", "--device", "cuda:0")
    wait_for(lambda: "passed its self-test" in agent.log.read_text(), "the first check")
    launch = {"inputs": {"x": [64]}, "outputs": {"out": [64]}, "args": ["x", "out"], "grid": 1, "block": 64}
    config = "".join(kernel(name, source="k.cu", reference="refs.py:same", **launch) for name in ("stray", "sound"))
    folder = project({"fleet.toml": ON_GPU + config, "k.cu": KERNELS, "refs.py": "def same(x): return x"})
    outcome = cluster.fleetctl("submit", folder, "--json")
    assert outcome.statuses == {"stray": "failed", "sound": "passed"}, outcome
    assert "illegal memory access" in outcome.cell("stray")["reason"]
    assert agent.log.read_text().count("passed its self-test") == 2
    assert quarantines(cluster) == []


def test_untrusted_code_reaches_the_gpu_within_the_default_limits(cluster, project):
    agent = cluster.start_agent("a", "--device", "cuda:0", config="accept_untrusted = true")
    if "no sandbox" in agent.log.read_text():
        pytest.skip("this host forbids bubblewrap")
    folder = project({"fleet.toml": ON_GPU + op("double", frameworks=["pytorch"]), "ops.py": DOUBLE})
    outcome = cluster.fleetctl("submit", folder, "--untrusted")
    assert outcome.code == 0, outcome


def test_gpu_memory_that_an_orphan_holds_is_reclaimed_by_the_next_agent(cluster, project):
    before = ask_driver("memory.used")
    crashed = cluster.start_agent("a", "--device", "cuda:0")
    wait_for(lambda: "passed its self-test" in crashed.log.read_text(), "the first check")
    config = ON_GPU + suite("hoards", ["sh", "-c", "setsid --fork python3 hoarder.py; sleep 600"])
    run = cluster.submit(project({"fleet.toml": config, "hoarder.py": HOARDER}))
    wait_for((crashed.lasting / "holding").exists, "the orphan to take its memory")
    crashed.process.send_signal(signal.SIGSTOP)
    for keeper in children_of(crashed.process.pid):
        os.kill(keeper, signal.SIGKILL)
    crashed.stop(signal.SIGKILL)
    cluster.request("POST", f"/runs/{run}/cancel")
    assert ask_driver("memory.used") > before + 4000

    (cluster.folder / "agent-heir").mkdir()
    (cluster.folder / "agent-heir/agent").symlink_to(crashed.home / "agent")
    cluster.start_agent("heir", "--device", "cuda:0")
    assert processes_under(crashed.home) == []
    assert (crashed.lasting / "warned").exists()
    wait_for(lambda: ask_driver("memory.used") < before + 1000, "the memory to be free")
