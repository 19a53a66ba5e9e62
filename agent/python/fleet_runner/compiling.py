"""Times the compilers that a process runs, and notes the Triton kernels that it asks for."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any, Callable

from . import specialisations
from .after_import import after_import
from .triton_keys import makeup_of, sharpen_keys

ITEMS_IN_A_REPORT = 20
LONGEST_SPECIALISATION = 6000


class Compiling:
    def __init__(self, root: str) -> None:
        self._root = root + os.sep
        self._seconds = 0.0
        self._thread = threading.local()
        self._specialisations: list[dict[str, Any]] = []
        # The file of the test that is under way.
        self.unit = ""
        after_import(
            {
                "triton.compiler": self._watch_triton,
                "triton.runtime.build": lambda module: self._time(module, "_build"),
                "torch.utils.cpp_extension": lambda module: self._time(module, "_run_ninja_build"),
                "torch._inductor.graph": lambda module: self._time(module.GraphLowering, "compile_to_module"),
            }
        )

    def _time(self, owner: Any, name: str, before: Callable[..., None] | None = None) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def timed(*arguments: Any, **keywords: Any) -> Any:
            if before:
                with contextlib.suppress(TypeError, AttributeError):
                    before(*arguments, **keywords)
            start, is_outermost = time.monotonic(), not getattr(self._thread, "is_compiling", False)
            self._thread.is_compiling = True
            try:
                return original(*arguments, **keywords)
            finally:
                self._thread.is_compiling = not is_outermost
                self._seconds += time.monotonic() - start if is_outermost else 0

        setattr(owner, name, timed)

    def _watch_triton(self, compiler: Any) -> None:
        triton, original = sys.modules["triton"], compiler.compile
        sharpen_keys(compiler)
        self._time(compiler, "compile", self._note)
        if vars(triton).get("compile") is original:
            vars(triton)["compile"] = compiler.compile

    def _note(self, src: Any, target: Any = None, options: Any = None, **_: Any) -> None:
        described = specialisations.describe(src, target, options or {})
        files = [os.path.realpath(each) for each in makeup_of(src.fn).files]
        own = sorted(each.removeprefix(self._root) for each in files if each.startswith(self._root))
        if own and len(described) <= LONGEST_SPECIALISATION:
            self._specialisations.append({"unit": self.unit, "files": own, "text": described})

    def reports(self) -> Iterator[dict[str, Any]]:
        """What is new since the last call, in pieces that fit a message."""
        seconds, self._seconds, noted, self._specialisations = self._seconds, 0, self._specialisations, []
        if seconds:
            yield {"compiling_seconds": seconds}
        for first in range(0, len(noted), ITEMS_IN_A_REPORT):
            yield {"specialisations": noted[first : first + ITEMS_IN_A_REPORT]}
