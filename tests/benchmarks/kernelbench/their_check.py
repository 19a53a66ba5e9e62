"""Runs KernelBench's own check, from a checkout, on one solution. It prints True if that is found correct."""

import importlib
import sys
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
            sys.modules[error.name] = mock.MagicMock()


def main():
    evaluation = import_their_eval(Path(sys.argv[1]))
    for task, solution in zip(sys.argv[2::2], sys.argv[3::2]):
        torch.backends.cuda.matmul.allow_tf32 = False
        # It would take a minute to draw each task's inputs on the CPU.
        with torch.device("cuda"):
            result = evaluation.eval_kernel_against_ref(
                Path(task).read_text(), Path(solution).read_text(), num_correct_trials=5, device=torch.device("cuda:0")
            )
        print("\nverdict", solution, result.correctness, result.metadata.get("runtime_error_name", ""), flush=True)
        del result
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
