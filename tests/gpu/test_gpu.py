"""Needs an NVIDIA GPU, and a Python with PyTorch and Triton. scripts/gpu-check runs these."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.configs import op
from tests.support.programs import REPOSITORY, processes_under, wait_for

KERNELS = Path(__file__).with_name("faulty") / "kernels.py"
ON_GPU = '[matrix]\narchs = ["native"]\n'


def kernel_ops(*names, function=None):
    more = {"frameworks": ["pytorch"], "reference": "kernels:reference", "dims": {"n": [256, 512, 1000]}}
    return "".join(op(name, module=f"kernels:{function or name}", **more) for name in names)


def run_kernels(fleetctl, project, config, *arguments):
    folder = project({"fleet.toml": ON_GPU + config})
    shutil.copy(KERNELS, folder)
    return fleetctl("run", folder, "--json", *arguments)


def test_discovery_agrees_with_nvidia_smi(fleetctl):
    query = ["nvidia-smi", "--query-gpu=uuid,name,compute_cap", "--format=csv,noheader"]
    cards = [line.split(", ") for line in subprocess.check_output(query, text=True).splitlines()]
    devices = fleetctl("agents", "--json").json["agents"][0]["devices"]
    found = [(device["uuid"], device["product"], device["arch"]) for device in devices if device["arch"] != "cpu"]
    assert found
    assert set(found) <= {(uuid, name, "sm_" + capability.replace(".", "")) for uuid, name, capability in cards}


@pytest.mark.parametrize("example", ["pytorch", "triton"])
def test_examples_pass_on_the_gpu(fleetctl, example):
    outcome = fleetctl("run", REPOSITORY / "examples" / example, "--json")
    assert outcome.code == 0, outcome
    assert all(cell["ran_on"]["device"].startswith("cuda:") for cell in outcome.json["cells"])


def test_wrong_tail_mask_fails_in_the_tail(fleetctl, project):
    outcome = run_kernels(fleetctl, project, kernel_ops("sound", "wrong_tail_mask"))
    assert (outcome.code, outcome.statuses) == (1, {"sound": "passed", "wrong_tail_mask": "failed"})
    cell = outcome.cell("wrong_tail_mask")
    assert (cell["cases"], cell["failed_cases"]) == (3, 1)
    assert cell["failure"]["case_id"].endswith("n=1000")
    assert cell["failure"]["mismatch"]["wrong_elements"] == 1000 - 768
    assert cell["failure"]["mismatch"]["index"][0] >= 768


@pytest.mark.parametrize("parallel_jobs", [1, 4], ids=["in the same runner", "beside it"])
def test_illegal_access_fails_alone(fleetctl, project, home, parallel_jobs):
    before, after = (kernel_ops(*(f"{side}{i}" for i in range(4)), function="sound") for side in ("before", "after"))
    config = before + kernel_ops("illegal_access") + after
    outcome = run_kernels(fleetctl, project, config, "--set", f"ci.parallel_jobs={parallel_jobs}")
    assert [name for name, status in outcome.statuses.items() if status != "passed"] == ["illegal_access"]
    assert outcome.cell("illegal_access")["status"] == "failed"
    assert "illegal memory access" in outcome.cell("illegal_access")["reason"]
    assert processes_under(home) == []


def test_endless_kernel_times_out_alone(fleetctl, project, home):
    config = kernel_ops("endless") + kernel_ops("sound")
    outcome = run_kernels(fleetctl, project, config, "--set", "ci.test_timeout=6")
    assert outcome.statuses == {"endless": "timed_out", "sound": "passed"}
    assert processes_under(home) == []


def test_work_done_on_the_cpu_is_not_a_gpu_pass(fleetctl, project):
    ops = """
        import subprocess, sys
        def host_only(x): return 2 * x
        def through_torch(x):
            import torch
            return (2 * torch.from_numpy(x).cuda()).cpu().numpy()
        def through_a_program(x):
            subprocess.run([sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)"], check=True)
            return 2 * x
        def reference(x): return x + x
    """
    project({"ops.py": ops})
    opaque = "".join(op(name, dims={"n": [5]}) for name in ("host_only", "through_torch", "through_a_program"))
    outcome = run_kernels(fleetctl, project, kernel_ops("on_the_cpu") + opaque)
    assert outcome.code == 3
    assert outcome.statuses == {
        "on_the_cpu": "not_tested",
        "host_only": "not_tested",
        "through_torch": "passed",
        "through_a_program": "passed",
    }


def test_scripts_reach_the_gpu(fleetctl, tmp_path):
    folder = Path(shutil.copytree(REPOSITORY / "examples/gpuemu", tmp_path / "project"))
    arguments = ["run", folder, "--json", "--arch", "native", "--quick", "--set", "validation.cases=2"]
    assert fleetctl(*arguments).statuses == {"softmax": "not_tested"}
    (folder / "scripts/softmax_op.py").write_text(
        "import torch, wire\n"
        "wire.write_output(torch.tensor(wire.read_inputs()['logits']).cuda().softmax(-1).cpu().numpy())\n"
    )
    assert fleetctl(*arguments).statuses == {"softmax": "passed"}


def test_runners_see_only_their_device(fleetctl, project):
    ops = """
        import torch
        def pinned(x):
            assert x.is_cuda and torch.cuda.device_count() == 1
            return 2 * x
        def reference(x):
            assert x.dtype == torch.float64 and not torch.cuda.is_available()
            return x + x
        def gpu_reference(x):
            assert x.dtype == torch.float64 and x.is_cuda
            return x + x
    """
    common = {"module": "ops:pinned", "frameworks": ["pytorch"]}
    config = op("host", **common) + op("device", reference="ops:gpu_reference", reference_device="gpu", **common)
    outcome = fleetctl("run", project({"fleet.toml": ON_GPU + config, "ops.py": ops}), "--json")
    assert outcome.statuses == {"host": "passed", "device": "passed"}, outcome


def test_every_dtype_crosses_to_the_gpu_and_back(fleetctl, project):
    ops = "def same(x): return x.clone()\ndef reference(x): return x"
    dtypes = ["float64", "bfloat16", "float16", "float8_e4m3fn", "float8_e5m2", "int64", "int8", "uint8", "bool"]
    config = op("same", frameworks=["pytorch"], dtypes=dtypes)
    outcome = fleetctl("run", project({"fleet.toml": ON_GPU + config, "ops.py": ops}), "--json")
    assert outcome.code == 0, outcome
    assert {cell["worst_error"] for cell in outcome.json["cells"] if cell["status"] != "unsupported"} == {0}


def test_jax_runs_on_the_gpu(fleetctl, project):
    pytest.importorskip("jax")
    ops = "import jax\ndef silu(x): return jax.nn.silu(x)\ndef reference(x): return x / (1 + jax.numpy.exp(-x))"
    config = op("silu", frameworks=["jax"], dtypes=["float32", "bfloat16"])
    outcome = fleetctl("run", project({"fleet.toml": ON_GPU + config, "ops.py": ops}), "--json")
    assert outcome.code == 0, outcome


def test_an_idle_agent_holds_no_gpu_memory(cluster):
    def used_mib():
        query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
        return sum(map(int, subprocess.check_output(query, text=True).split()))

    cluster.start_agent("gpu")
    before = used_mib()
    assert cluster.fleetctl("submit", REPOSITORY / "examples/pytorch", "--quick").code == 0
    wait_for(lambda: used_mib() <= before + 64, "the runners to let go of the GPU", patience=60)
