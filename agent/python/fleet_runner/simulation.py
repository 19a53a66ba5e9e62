"""Triton's interpreter: notices its launches, and lets code that was written for a GPU reach them."""

from __future__ import annotations

import functools
import importlib
import linecache
import mmap
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .interpreter_maths import NARROW, mend_maths
from .subsets import Subsets

INTERPRETER = "triton.runtime.interpreter"


class Simulation:
    def __init__(self, on_gpu: bool, root: str) -> None:
        self._on_gpu, self._root = on_gpu, root
        self._is_hooked = False
        # A script's process writes it too.
        self._has_run = mmap.mmap(-1, 1)
        self.subsets: Subsets | None = None

    def watch(self) -> None:
        """From here on. Code may import Triton at any time, so call it before each load and call."""
        self._has_run[0] = 0
        if self._is_hooked or not (interpreter := sys.modules.get(INTERPRETER)):
            return
        self._is_hooked = True
        self._hook_launches(interpreter)
        if not self._on_gpu:
            mend_maths(interpreter)
            Subsets.hook(interpreter, lambda: self.subsets)
            _mend_language(interpreter)
            _stand_in_for_gpu(self._root)

    def has_run(self) -> bool:
        """Or may have: what a call has imported by itself was not watched."""
        return bool(self._has_run[0]) or (not self._is_hooked and INTERPRETER in sys.modules and not self._on_gpu)

    def _hook_launches(self, interpreter: Any) -> None:
        original = interpreter.GridExecutor.__call__

        def launch(executor: Any, *arguments: Any, **keywords: Any) -> Any:
            self._has_run[0] = 1
            run = functools.partial(original, executor, *arguments, **keywords)
            with np.errstate(all="ignore"):
                return self.subsets.launch(executor, run, [*arguments, *keywords.values()]) if self.subsets else run()

        interpreter.GridExecutor.__call__ = launch


def _mend_language(interpreter: Any) -> None:
    """It replaces these for each launch. It then knows no FNUZ, and indexes as numpy 2.4 no longer allows."""
    patch_tensor, patch_core = interpreter._patch_lang_tensor, interpreter._patch_lang_core

    def mend_tensor(tensor: Any, *more: Any) -> None:
        patch_tensor(tensor, *more)
        tensor.__index__ = lambda self: int(self.handle.data.item())

    def mend_core(language: Any, *more: Any) -> None:
        patch_core(language, *more)
        to_ir = language.dtype.to_ir
        language.dtype.to_ir = lambda self, builder: self if self.name in NARROW else to_ir(self, builder)

    interpreter._patch_lang_tensor, interpreter._patch_lang_core = mend_tensor, mend_core


class _Driver:
    """Enough for a module to be imported. Anything else needs a GPU."""

    def get_active_torch_device(self) -> Any:
        return sys.modules["torch"].device("cpu")

    def get_current_target(self) -> Any:
        return importlib.import_module("triton.backends.compiler").GPUTarget("cpu", 0, 32)

    def __getattr__(self, name: str) -> Any:
        raise NotImplementedError(f"only a GPU's driver has {name}")


def _stand_in_for_gpu(root: str) -> None:
    runtime: Any = importlib.import_module("triton.runtime")
    runtime.driver.set_active(_Driver())
    runtime.Autotuner._bench = lambda *_arguments, **_keywords: [0.0] * 3  # The first config wins.
    if torch := sys.modules.get("torch"):
        _pass_device_checks(torch, root)


def _pass_device_checks(torch: Any, root: str) -> None:
    """Only where the truth would raise, and only in files that use Triton, so no other path is taken than before."""
    is_cuda, enter_device = torch.Tensor.is_cuda, torch.cuda.device.__init__

    def seems_cuda(tensor: Any) -> bool:
        frame = sys._getframe(1)
        if not frame.f_code.co_filename.startswith(root) or "triton" not in frame.f_globals:
            return bool(is_cuda.__get__(tensor))
        line, following = (linecache.getline(frame.f_code.co_filename, frame.f_lineno + k).strip() for k in (0, 1))
        is_guard = line.startswith("if not ") and (following.startswith("raise ") or ": raise " in line)
        return is_guard or (line.startswith("assert") and " not " not in line.partition(".is_cuda")[0])

    def choose(context: Any, device: Any) -> None:
        enter_device(context, -1 if getattr(device, "type", device) in ("cpu", None) else device)

    patches: list[tuple[Any, str, Callable[..., Any] | property]] = [
        (torch.Tensor, "is_cuda", property(seems_cuda)),
        (torch.cuda.device, "__init__", choose),
    ]
    for owner, name, value in patches:
        setattr(owner, name, value)
