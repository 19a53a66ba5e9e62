"""Runs the user's check, and says how it ended."""

from __future__ import annotations

import contextlib
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import callables, faults
from .messages import Checked

# No outputs can be wrong in a way that is rightly told by these.
MISTAKES = (NameError, AttributeError, ImportError, SyntaxError)


def run_check(
    function: Callable[..., Any],
    actual: dict[str, Any],
    expected: dict[str, Any],
    inputs: dict[str, Any],
    dtype: str,
    root: str,
) -> Checked:
    own = {"actual": callables.nest(actual), "expected": callables.nest(expected), "inputs": inputs}
    arguments = callables.choose_by_name(function, "the check", own | inputs | own)
    try:
        with _tolerances_of(dtype):
            returned = function(**arguments)
    except Exception as error:
        report = faults.describe(error, root)
        if report.kind != "code":
            raise
        frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename.startswith(root)]
        place = (
            f"{os.path.relpath(frames[-1].filename)}:{frames[-1].lineno}" if frames else faults.place_of(function)[0]
        )
        lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [report.statement]
        message = f"{type(error).__name__}: {' '.join(lines[:4])}"[:500]
        if isinstance(error, MISTAKES):
            return Checked(
                "mistaken", f"{message}; that is a fault of the check, so mend that line", place, report.trace
            )
        return Checked("asserted" if isinstance(error, AssertionError) else "raised", message, place, report.trace)
    if "bool" in str(getattr(returned, "dtype", type(returned))) and not np.all(_on_host(returned)):
        return Checked(
            "mistaken", "a result of False; it must raise to fail, so assert that", *faults.place_of(function)
        )
    return Checked("accepted")


@contextlib.contextmanager
def _tolerances_of(dtype: str) -> Iterator[None]:
    """The check gets widened tensors, for which torch.testing.assert_close would expect all digits of float64."""
    torch: Any = sys.modules.get("torch")
    defaults = getattr(sys.modules.get("torch.testing._comparison"), "_DTYPE_PRECISIONS", {})
    before = dict(defaults)
    if own := defaults.get(getattr(torch, dtype, None)):
        defaults.update({torch.float64: own, torch.float32: own})
    try:
        yield
    finally:
        defaults.update(before)


def _on_host(value: Any) -> Any:
    return value.cpu().numpy() if hasattr(value, "cpu") else value
