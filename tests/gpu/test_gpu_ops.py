"""Modules, tasks and the examples of ops with structure and freedom, on a real GPU."""

import tomllib

from tests.support.configs import op
from tests.support.programs import REPOSITORY
from tests.support.tasks import solution, task

EXAMPLES = REPOSITORY / "examples/llm"


def test_each_example_passes_and_its_faulty_twin_fails(fleetctl):
    sound = fleetctl("run", EXAMPLES, "--json", "--arch=native")
    assert {(cell["status"], cell["simulated"]) for cell in sound.json["cells"]} == {("passed", False)}, sound.err
    names = [each["name"] for each in tomllib.loads((EXAMPLES / "fleet.toml").read_text())["ops"]]
    faults = [f"--set=ops.{name}.module={name}:faulty" for name in names]
    faulty = fleetctl("run", EXAMPLES, "--json", "--arch=native", *faults)
    assert {cell["status"] for cell in faulty.json["cells"]} == {"failed"}, faulty.err
    assert all(cell["findings"][0]["kind"] != "exception" for cell in faulty.json["cells"]), faulty.err


def test_the_interpreter_never_stands_for_a_gpu(fleetctl):
    interpreted = "--set=ops.block_fp8.variables.TRITON_INTERPRET='1'"
    outcome = fleetctl("run", EXAMPLES, "--json", "--arch=native", "--op=block_fp8", "--quick", interpreted)
    assert (outcome.cell()["status"], outcome.cell()["simulated"]) == ("not_tested", True), outcome


def test_a_task_is_timed_and_work_on_another_stream_is_wrong(fleetctl, project):
    large = task("return x.relu()", inputs="torch.rand(4096, 4097)")
    aside = "\n    with torch.cuda.stream(self.side): return x.relu()"
    files = {
        "new/sound.py": solution("return x.clamp(min=0)"),
        "new/default.py": solution("\n    with torch.cuda.stream(torch.cuda.default_stream()): return x.relu()"),
        "new/aside.py": solution(aside, "self.side = torch.cuda.Stream()"),
    }
    folder = project(files | {f"tasks/{name}.py": large for name in ("sound", "default", "aside")})
    outcome = fleetctl("run", "tasks", "--solution=new", "--json", cwd=folder)
    assert outcome.statuses == {"sound": "passed", "default": "passed", "aside": "failed"}, outcome.err
    assert 0.5 < outcome.cell("sound")["benchmarks"][0]["speedup"] < 2
    assert outcome.cell("aside")["failure"]["case_id"].endswith("side_stream")


def test_state_in_plain_attributes_is_reset_and_judged_on_the_card(fleetctl, project):
    ops = """
        import torch
        class Sums(torch.nn.Module):
            total, share = 0, 1
            def forward(self, x):
                self.total = x + self.share * self.total
                return self.total
        class InPlace(Sums):
            def forward(self, x):
                if not torch.is_tensor(self.total): self.total = torch.zeros_like(x)
                return self.total.add_(x)
        class Leaks(Sums): share = 0.99
    """
    wanted = {"InPlace": "passed", "Leaks": "failed"}
    config = "".join(op(name, frameworks="pytorch", reference="ops:Sums", layouts=None) for name in wanted)
    outcome = fleetctl("run", project({"fleet.toml": config, "ops.py": ops}), "--json", "--arch=native")
    assert outcome.statuses == wanted, outcome


def test_a_solutions_extension_is_built_before_the_card_is_taken(fleetctl, project):
    start = """
import os, time, torch
from torch.utils.cpp_extension import load_inline
began = time.time()
CUDA = '''
__global__ void clip(float* x, int n) { int i = blockIdx.x * 256 + threadIdx.x; if (i < n) x[i] = fmaxf(x[i], 0); }
torch::Tensor relu(torch::Tensor x) {
  auto y = x.clone(at::MemoryFormat::Contiguous);
  clip<<<(y.numel() + 255) / 256, 256>>>(y.data_ptr<float>(), y.numel());
  return y;
}'''
native = load_inline("native", "torch::Tensor relu(torch::Tensor x);", CUDA, functions=["relu"])
assert not torch.cuda.is_available() or os.path.getmtime(native.__file__) < began
"""
    folder = project({"1_ReLU.py": task("return x.relu()"), "mine.py": start + solution("return native.relu(x)")})
    outcome = fleetctl("run", "1_ReLU.py", "--solution=mine.py", "--no-benchmarks", "--json", cwd=folder)
    assert outcome.code == 0, outcome
