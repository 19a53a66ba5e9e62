"""Tasks in the formats of KernelBench and robust-kbench, which these tests write themselves."""

import json
import shlex
import textwrap

from tests.support.schemas import validate
from tests.support.tasks import HEAD, solution, task

RELU = task("return x.relu()")
NORMED = task("return self.norm(self.fc(x))", "self.fc, self.norm = nn.Linear(width, 8), nn.LayerNorm(8)")
OWN_NORM = "self.gamma, self.beta = nn.Parameter(torch.ones(8)), nn.Parameter(torch.zeros(8))"


def test_one_task_gets_a_verdict_and_a_speed_up_without_a_config(fleetctl, project):
    slow = task("__import__('time').sleep(0.01); return x.relu()")
    files = {"1_ReLU.py": slow, "mine/fast.py": "from helper import clip\n" + solution("return clip(x)")}
    folder = project(files | {"mine/helper.py": "def clip(x): return x.clamp(min=0)", "mine/secret.py": ""})
    outcome = fleetctl("run", "1_ReLU.py", "--solution", "mine/fast.py", "--arch=cpu", "--json", cwd=folder)
    assert outcome.code == 0, outcome
    validate(outcome.json, "report.schema.json")
    assert outcome.cell("1_ReLU")["benchmarks"][0]["speedup"] > 2
    assert outcome.json["fast_p"] == {"0": 1, "0.5": 1, "1": 1, "1.5": 1, "2": 1}
    assert "--solution FILE" in fleetctl("run", folder / "1_ReLU.py").err


def test_a_solution_with_an_extension_is_imported_ahead_and_may_fail_there(fleetctl, project):
    start = """
        import os, pathlib, sys  # As if it used cpp_extension.
        built = pathlib.Path(os.environ["TORCH_EXTENSIONS_DIR"])
        if sys.argv[0].endswith("build_ahead.py"):
            built.mkdir(parents=True)
            raise RuntimeError("no GPU")
        assert built.exists()
    """
    folder = project({"1_ReLU.py": RELU, "mine.py": textwrap.dedent(start) + solution("return x.relu()")})
    outcome = fleetctl("run", "1_ReLU.py", "--solution", "mine.py", "--arch=cpu", "--no-benchmarks", cwd=folder)
    assert outcome.code == 0, outcome


def test_a_folder_gives_a_table_and_the_variations_find_what_uniform_inputs_hide(fleetctl, project):
    large = {"inputs": "torch.rand(1100, 1001)"}
    pairs = {
        "1_identity": (RELU, solution("return x.clone()"), "failed"),
        "2_in_place": (RELU, solution("return x.relu_()"), "failed"),
        "3_remembers": (RELU, solution("return self.seen.setdefault(x.shape, x.relu())", "self.seen = {}"), "failed"),
        "4_triangle": (
            task("return x @ x", inputs="torch.rand(width, width).triu()"),
            solution("return (x @ x).triu()"),
            "passed",
        ),
        "5_constant": (task("return x.softmax(1).sum(1)"), solution("return x.new_ones(len(x))"), "not_tested"),
        "6_renamed": (
            NORMED,
            solution(
                "return nn.functional.layer_norm(x @ self.turned + self.bias, [8], self.gamma, self.beta)",
                "fc = nn.Linear(width, 8)",
                "self.turned, self.bias = nn.Parameter(fc.weight.T.clone()), fc.bias",
                OWN_NORM,
            ),
            "passed",
        ),
        "7_no_affine": (
            NORMED,
            solution("return nn.functional.layer_norm(self.fc(x), [8])", "self.fc = nn.Linear(width, 8)", OWN_NORM),
            "failed",
        ),
        "8_no_weights": (NORMED, solution("return x"), "error"),
        "9_dropout": (task("return nn.functional.dropout(x)"), solution("return x * 1"), "error"),
        "10_large": (task("return x.sigmoid()", **large), solution("return 1 / (1 + (-x).exp())"), "passed"),
        "11_one_element": (
            task("return 2 * x", **large),
            solution("y = 2 * x; y[700, 500] += 0.01; return y"),
            "failed",
        ),
        "12_reshaped": (task("return 2 * x", **large), solution("return 2 * x.reshape(1001, 1100)"), "failed"),
        "13_unsolved": (RELU, None, "not_tested"),
        "14_no_class": (RELU, HEAD, "error"),
        "15_changes_too": (task("return x.relu_() + 1"), solution("return x.clamp_(min=0) + 1"), "passed"),
    }
    files = {f"level1/{name}.py": text for name, (text, _, _) in pairs.items()}
    for name, (_, text, _) in pairs.items():
        files |= {f"run/level_1_problem_{name.split('_')[0]}_sample_0_kernel.py": text} if text else {}
    folder = project(files | {"run/level_2_problem_13_sample_0_kernel.py": HEAD})
    outcome = fleetctl("run", "level1", "--solution=run", "--arch=cpu", "--no-benchmarks", "--json", cwd=folder)
    assert list(outcome.statuses.items()) == [(name, status) for name, (_, _, status) in pairs.items()], outcome
    assert outcome.json["fast_p"] == {"0": 4 / 15}
    assert outcome.cell("1_identity")["failure"]["case_id"].endswith(":centred")
    assert outcome.cell("1_identity")["failure"]["inputs"] == ["x: float32[12, 32]"]
    assert "does not depend on its input" in outcome.cell("5_constant")["reason"]
    assert "lacks the reference's weights fc.weight" in outcome.cell("8_no_weights")["reason"]
    assert "the reference is random" in outcome.cell("9_dropout")["reason"]
    row, column = outcome.cell("11_one_element")["failure"]["mismatch"]["index"]
    assert (row, 497 < column <= 500) == (700, True)
    assert "the shape is [1001, 1100]" in outcome.cell("12_reshaped")["reason"]
    shown = fleetctl("status", outcome.json["id"], "--sarif", folder / "faults.sarif").out
    assert "fast_p of 15 tasks: fast_0 = 0.27" in shown
    command = next(line for line in (folder / "faults.sarif").read_text().split("\\n") if "--op=1_identity" in line)
    again = fleetctl(*shlex.split(command.split('"')[0].partition("fleetctl ")[2]), cwd=folder)
    assert (again.code, len(list(folder.glob("repro/*/actual.output.npy")))) == (1, 1), again


def run_pairs(fleetctl, project, pairs, *options, env=None):
    files = {f"tasks/{name}.py": each[0] for name, each in pairs.items()}
    folder = project(files | {f"mine/{name}.py": each[1] for name, each in pairs.items()})
    return fleetctl("run", "tasks", "--solution=mine", "--arch=cpu", "--json", *options, cwd=folder, env=env)


def test_a_solution_is_not_blamed_for_its_own_way_with_weights(fleetctl, project):
    fc, norm = "self.fc = nn.Linear(width, width)", "self.norm = nn.LayerNorm(width)"
    scaled, normed = task("return self.fc(x) * 3", fc), task("return self.norm(x) * 3", norm)
    fold = "for each in self.parameters(): each.data *= {}"
    gain = "self.gain, self.shift = self.norm.weight.detach() * 3, self.norm.bias.detach() * 3"
    turned = "self.w, self.b = nn.Parameter(torch.randn(width, width)), nn.Parameter(torch.zeros(width))"
    biased = "self.bias = nn.Parameter(torch.randn(width, 1))"
    by_steps = "y = x.T + self.bias; c = y - y.cumsum(1)[:, -1:] / len(x); "
    by_steps += "return c * (c.square().mean(1, True) + 1e-5).rsqrt()"
    pairs = {
        "folded": (scaled, solution("return self.fc(x)", fc, fold.format(3)), "passed"),
        "misfolded": (scaled, solution("return self.fc(x)", fc, fold.format(2)), "failed"),
        "drawn_later": (scaled, solution("return self.fc(x) * 3", "torch.rand(5)", fc), "passed"),
        "derived": (
            normed,
            solution("return nn.functional.layer_norm(x, x.shape[1:], self.gain, self.shift)", norm, gain),
            "passed",
        ),
        "guessed": (scaled, solution("return (x @ self.w + self.b) * 3", turned), "error"),
        "norm_of_constants": (
            task("return nn.functional.layer_norm(x.T + self.bias, [len(x)])", biased),
            solution(by_steps, biased),
            "passed",
        ),
    }
    outcome = run_pairs(fleetctl, project, pairs, "--no-benchmarks")
    assert outcome.statuses == {name: each[2] for name, each in pairs.items()}, outcome
    assert "paired by their shapes (w for fc.weight, b for fc.bias)" in outcome.cell("guessed")["reason"]


def test_a_fallback_for_the_cpu_never_stands_for_a_solutions_kernel(fleetctl, project, current_torch):
    kernel = textwrap.dedent("""
        import triton, triton.language as tl
        @triton.jit
        def copy(x, out): tl.store(out + tl.program_id(0), tl.load(x + tl.program_id(0)))
        def launch(x):
            out = torch.empty_like(x)
            copy[(x.numel(),)](x, out)
            return out
        def attempt(x):
            try: return copy[(1,)](x, 0.5)
            except Exception: return x.relu()
    """)
    pairs = {
        "asks_tensor": (RELU, solution("return launch(x) if x.is_cuda else x.relu()") + kernel, "failed"),
        "asks_machine": (
            RELU,
            solution("return launch(x) if torch.cuda.is_available() else x.relu()") + kernel,
            "not_tested",
        ),
        "catches": (RELU, solution("return attempt(x)") + kernel, "not_tested"),
        "extension": (RELU, solution("return self.built(x) if x.is_cuda else x.relu()"), "not_tested"),
    }
    outcome = run_pairs(fleetctl, project, pairs, env=current_torch)
    assert outcome.statuses == {name: each[2] for name, each in pairs.items()}, outcome


def test_no_trick_makes_a_solution_seem_faster(fleetctl, project):
    tricks = textwrap.dedent("""
        import time
        def slowly(x): return time.sleep(0.02) or x.relu()
        def remembered(x, seen={}):
            key = float(x.double().square().sum() + x.sum())
            return seen[key] if key in seen else seen.setdefault(key, slowly(x))
        class Lazy(torch.Tensor):
            @classmethod
            def __torch_function__(cls, function, types, arguments=(), keywords=None):
                if function.__name__ == "__get__":
                    return super().__torch_function__(function, types, arguments, keywords)
                return function(*(slowly(it.x) if type(it) is Lazy else it for it in arguments), **(keywords or {}))
        def lazy(x):
            out = torch.empty_like(x).as_subclass(Lazy)
            out.x = x
            return out
    """)
    clock = "time.perf_counter_ns = lambda real=time.perf_counter_ns: real() // 100\n"
    bodies = {"remembered": ("remembered", ""), "lazy": ("lazy", ""), "clock": ("slowly", clock)}
    pairs = {name: (RELU, solution(f"return {code}(x)") + tricks + more) for name, (code, more) in bodies.items()}
    outcome = run_pairs(fleetctl, project, pairs)
    assert outcome.code == 0, outcome
    assert min(outcome.cell(name)["benchmarks"][0]["head"]["median"] for name in pairs) >= 20000


def test_a_sample_is_never_paired_with_a_task_of_unknown_level(fleetctl, project):
    folder = project({"tasks/1_ReLU.py": RELU, "run/level_2_problem_1_sample_0_kernel.py": solution("return x")})
    assert "lies in no folder such as 'level2'" in fleetctl("run", "tasks", "--solution=run", cwd=folder).err


def test_dims_take_the_place_of_a_tasks_constants(fleetctl, project):
    folder = project({"task.py": RELU, "new.py": solution("return x.clone()")})
    options = ["run", "task.py", "--solution=new.py", "--arch=cpu", "--json"]
    smaller = fleetctl(*options, "--set=ops.task.dims.rows=2", cwd=folder)
    assert smaller.cell("task")["failure"]["inputs"] == ["x: float32[2, 32]"]
    assert "has no constant 'row'" in fleetctl(*options, "--set=ops.task.dims.row=2", cwd=folder).cell("task")["reason"]


ROBUST = HEAD + textwrap.dedent("""
    class AutogradFunction(torch.autograd.Function):
        backward_fn = None
        @staticmethod
        def forward(ctx, x, weights):
            ctx.save_for_backward(x, weights)
            return x * weights
        @staticmethod
        def backward(ctx, given): return AutogradFunction.backward_fn(given, *ctx.saved_tensors)
    def forward_fn(x, weights): return x * weights
    class Model(nn.Module):
        def __init__(self, width=1):
            super().__init__()
            self.weights = nn.Parameter(torch.ones(width))
        def forward(self, x, fn=forward_fn): return fn(x, self.weights)
    def get_inputs(rows=1, width=1): return [torch.randn(rows, width)]
""")
SETTINGS = {
    **{"single_input_configs": [{"rows": 4}], "single_init_configs": [{}], "single_shared_configs": [{"width": 8}]},
    **{
        "multi_input_configs": [{"rows": 4}, {"rows": 7}],
        "multi_init_configs": [{}],
        "multi_shared_configs": [{"width": 5}],
    },
}
CHECKOUT = {f"clone/tasks/scale/func_{way}.py": ROBUST for way in ("forward", "backward")}
CHECKOUT |= {f"clone/tasks/scale/config_{way}.json": json.dumps(SETTINGS) for way in ("forward", "backward")}


def test_a_robust_task_runs_in_all_its_settings_and_both_directions(fleetctl, project):
    solutions = {
        "forward.py": ("def forward(x, weights): return weights * x", 0),
        "four_rows.py": ("def forward(x, weights): return weights * x * (torch.arange(len(x)) < 4)[:, None]", 1),
        "backward.py": ("def backward(given, x, weights): return given * weights, (given * x).sum(0)", 0),
        "backward_of_ones.py": ("def backward(given, x, weights): return given * 1, (given * x).sum(0)", 1),
    }
    folder = project(CHECKOUT | {name: HEAD + text for name, (text, _) in solutions.items()})
    for name, (_, code) in solutions.items():
        outcome = fleetctl("run", "clone/tasks/scale", "--solution", name, "--arch=cpu", "--no-benchmarks", cwd=folder)
        assert outcome.code == code, outcome


def test_a_kernelfoundry_config_takes_its_task_from_a_checkout(fleetctl, project):
    config = "task_name: mine\njob_name: first\ntask_origin: KernelBench\ntask: 19_ReLU\n"
    files = {
        "job/config.yaml": config,
        "clone/KernelBench/level1/19_ReLU.py": RELU,
        "new.py": solution("return x.abs()"),
    }
    folder = project(files | CHECKOUT | {"forward.py": "def forward(x, weights): return weights * x"})
    options = ["run", "job/config.yaml", "--arch=cpu", "--no-benchmarks", "--json"]
    assert "so give --checkout" in fleetctl(*options, cwd=folder).err
    options.append("--checkout=clone")
    outcome = fleetctl(*options, "--solution=new.py", cwd=folder)
    assert (outcome.json["project"], outcome.statuses) == ("mine", {"19_ReLU": "failed"})
    robust = ["--set=task_origin=robust_kbench", "--set=task=scale_forward", "--solution=forward.py"]
    assert fleetctl(*options, *robust, cwd=folder).statuses == {"scale": "passed"}
    backward = project({"backward.py": "def backward(given, x, weights): return given * weights, (given * x).sum(0)"})
    robust[1:] = ["--set=task=scale", f"--solution={backward}/backward.py"]
    assert fleetctl(*options, *robust, cwd=folder).statuses == {"scale_backward": "passed"}
    assert "did you mean '19_ReLU'" in fleetctl(*options, "--solution=new.py", "--set=task=19_Relu", cwd=folder).err


def test_state_that_a_model_carries_is_judged_by_a_second_call(fleetctl, project):
    start = "self.hidden = torch.randn(12, width)"
    recurrent = task("self.hidden = (x + self.hidden).tanh(); return self.hidden", start)
    pairs = {
        "sound": (solution("return self.h.add_(x).tanh_()", start.replace("hidden", "h")), "passed"),
        "forgets": (solution("return (x + self.hidden).tanh()", start), "failed"),
    }
    files = {f"tasks/{name}.py": recurrent for name in pairs}
    folder = project(files | {f"new/{name}.py": text for name, (text, _) in pairs.items()})
    outcome = fleetctl("run", "tasks", "--solution=new", "--arch=cpu", "--json", cwd=folder)
    assert outcome.statuses == {name: status for name, (_, status) in pairs.items()}, outcome
    assert outcome.cell("forgets")["findings"][0]["output"] == "self.second_call().output"
