"""Runs the user's check, and says how it ended."""

from __future__ import annotations

import os
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

from . import callables, faults
from .messages import Checked

# No outputs can be wrong in a way that is rightly told by these.
MISTAKES = (NameError, AttributeError, ImportError, SyntaxError)


def run_check(
    function: Callable[..., Any], actual: dict[str, Any], expected: dict[str, Any], inputs: dict[str, Any], root: str
) -> Checked:
    own = {"actual": callables.nest(actual), "expected": callables.nest(expected), "inputs": inputs}
    arguments = callables.choose_by_name(function, "the check", own | inputs | own)
    try:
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


def _on_host(value: Any) -> Any:
    return value.cpu().numpy() if hasattr(value, "cpu") else value
