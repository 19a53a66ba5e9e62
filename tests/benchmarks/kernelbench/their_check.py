"""Runs KernelBench's own check, from a checkout, on pairs of a task and a solution."""

import gc
import importlib
import sys
import types
from pathlib import Path
from unittest import mock

import torch


def import_their_eval(checkout):
    """Its package also imports the clients of language models, which the check does not use."""
    sys.path.insert(0, str(checkout / "src"))
    while True:
        try:
            return importlib.import_module("kernelbench.eval")
        except ModuleNotFoundError as error:
            if error.name in sys.modules or error.name.startswith("kernelbench"):
                raise
            sys.modules[error.name] = mock.MagicMock(BaseModel=types.SimpleNamespace)


def main():
    evaluation = import_their_eval(Path(sys.argv[1]))
    device = torch.device(sys.argv[2])
    if device.type == "cpu":  # It asks for a GPU, though it compares wherever the tensors lie.
        evaluation.torch = types.SimpleNamespace(**vars(torch) | {"cuda": mock.MagicMock()})
        importlib.import_module("kernelbench.utils").get_gpu_vendor = lambda _: "nvidia"
    for task, solution in zip(sys.argv[3::2], sys.argv[4::2]):
        # It would take a minute to draw each task's inputs on the CPU.
        with device:
            result = evaluation.eval_kernel_against_ref(
                Path(task).read_text(), Path(solution).read_text(), num_correct_trials=5, device=device
            )
        # An exception says nothing of the solution: it may be for want of memory, or the task's own.
        error = result.metadata.get("runtime_error_name") or result.metadata.get("compilation_error_name")
        verdict = f"raised {error}" if error else "passed" if result.correctness else "failed"
        print("\nverdict", solution, verdict, flush=True)
        del result
        gc.collect()  # An exception's frames hold gigabytes.
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
