"""Triton's interpreter: notices its launches, and lets code that was written for a GPU reach them."""

from __future__ import annotations

import functools
import importlib
import mmap
import sys
from typing import Any

import numpy as np

from .device_questions import rewrite_imports
from .interpreter_language import is_static_assertion, mend_language
from .interpreter_maths import mend_maths
from .messages import Start
from .subsets import Subsets

INTERPRETER = "triton.runtime.interpreter"


class Simulation:
    def __init__(self, start: Start, root: str) -> None:
        self._on_gpu = start.on_gpu
        self._is_hooked = False
        # A script's process writes it too.
        self._has_run = mmap.mmap(-1, 1)
        self._has_chosen = self._has_failed = False
        self.subsets: Subsets | None = None
        # A task's solution is for a GPU alone. Another op's own path for the CPU is what that arch is to test.
        self.is_for_gpu = False
        if not start.on_gpu and not start.is_reference and start.framework == "pytorch":
            rewrite_imports(root, self._takes_gpu_path)

    def watch(self) -> None:
        """From here on. Code may import Triton at any time, so call it before each load and call."""
        self._has_run[0] = 0
        self._has_chosen = self._has_failed = False
        if self._is_hooked or not (interpreter := sys.modules.get(INTERPRETER)):
            return
        self._is_hooked = True
        self._hook_launches(interpreter)
        if not self._on_gpu:
            mend_maths(interpreter)
            mend_language(interpreter)
            Subsets.hook(interpreter, lambda: self.subsets)
            _stand_in_for_gpu()

    def has_run(self) -> bool:
        """Or may have: what a call has imported by itself was not watched."""
        return bool(self._has_run[0]) or (not self._is_hooked and INTERPRETER in sys.modules and not self._on_gpu)

    def was_bypassed(self, has_kernels: bool) -> bool:
        """Whether a call that returned has done without kernels that it would have run on a GPU."""
        return not self._on_gpu and (self._has_failed or ((self._has_chosen or has_kernels) and not self.has_run()))

    def _takes_gpu_path(self, uses_triton: bool) -> bool:
        self._has_chosen |= uses_triton or self.is_for_gpu
        return uses_triton and self.is_for_gpu

    def _hook_launches(self, interpreter: Any) -> None:
        original = interpreter.GridExecutor.__call__

        def launch(executor: Any, *arguments: Any, **keywords: Any) -> None:
            self._has_run[0] |= self._on_gpu
            run = functools.partial(original, executor, *arguments, **keywords)
            try:
                with np.errstate(all="ignore"):
                    self.subsets.launch(executor, run, [*arguments, *keywords.values()]) if self.subsets else run()
            except Exception as error:
                self._has_failed |= not is_static_assertion(error)
                raise
            self._has_run[0] = 1

        interpreter.GridExecutor.__call__ = launch


class _Driver:
    """Enough for a module to be imported. Anything else needs a GPU."""

    def get_active_torch_device(self) -> Any:
        return sys.modules["torch"].device("cpu")

    def get_current_target(self) -> Any:
        return importlib.import_module("triton.backends.compiler").GPUTarget("cpu", 0, 32)

    def __getattr__(self, name: str) -> Any:
        raise NotImplementedError(f"only a GPU's driver has {name}")


def _stand_in_for_gpu() -> None:
    importlib.import_module("triton.runtime").driver.set_active(_Driver())
    if torch := sys.modules.get("torch"):
        enter_device = torch.cuda.device.__init__

        def choose(context: Any, device: Any) -> None:
            enter_device(context, -1 if getattr(device, "type", device) in ("cpu", None) else device)

        torch.cuda.device.__init__ = choose
