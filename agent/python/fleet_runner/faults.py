"""Tells a fault of the user's code from one of the machine, and words it for the agent."""

from __future__ import annotations

import dis
import errno
import os
import traceback

from .channel import Message

MACHINE_SYMPTOMS = (
    "uncorrectable ecc error",
    "uncorrectable nvlink error",
    "no cuda-capable device",
    "no cuda gpus are available",
    "driver version is insufficient",
    "busy or unavailable",
    "failed to find c compiler",
)
MEMORY_SYMPTOMS = ("out of memory", "resource_exhausted", "can't allocate memory", "cublas_status_alloc_failed")


class FaultError(Exception):
    """A fault that the runner itself has found. For the kind "code", the message goes on from "the op"."""

    def __init__(self, kind: str, message: str, **more: object) -> None:
        super().__init__(message)
        self.report: Message = {"kind": kind, "message": message, **more}


def describe(error: BaseException, root: str) -> Message:
    if isinstance(error, FaultError):
        return error.report
    trace = _format_trace(error, root)
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    summary = ": ".join([type(error).__name__, *lines[:1]])[:500].replace(root + os.sep, "")
    kind = _kind_of(error, root)
    message = (
        f"this machine cannot run it: {summary}" if kind in ("machine", "missing_package") else f"raised {summary}"
    )
    return {"kind": kind, "message": message, "trace": trace[-8000:]}


def as_refusal(error: Exception, allowed: str, root: str, is_reference: bool) -> str:
    """What was raised, if that turns a case down in a way that is `allowed`; otherwise nothing."""
    report = describe(error, root)
    if allowed == "none" or report["kind"] not in ("code", "out_of_memory"):
        return ""
    if isinstance(error, FaultError) and not is_reference:
        return ""
    # A name that does not exist is a mistake in the code, whatever input leads there.
    may_be_loud = allowed == "any" and (is_reference or not isinstance(error, (NameError, AttributeError)))
    return str(report["message"]).removeprefix("raised ") if may_be_loud or _is_deliberate(error, root) else ""


def _is_deliberate(error: Exception, root: str) -> bool:
    """Whether the project itself says `raise` or `assert`, and no library merely stumbles over the op's mistake."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if last is None or isinstance(error, NotImplementedError):
        return True
    code = last.tb_frame.f_code
    is_own = code.co_filename.startswith(root) and error.__context__ is None
    return is_own and dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"


def _kind_of(error: BaseException, root: str) -> str:
    text = str(error).lower()
    if isinstance(error, MemoryError) or any(symptom in text for symptom in MEMORY_SYMPTOMS):
        return "out_of_memory"
    if _lacks_package(error, root):
        return "missing_package"
    lacks_disk = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO)
    return "machine" if lacks_disk or any(symptom in text for symptom in MACHINE_SYMPTOMS) else "code"


def _lacks_package(error: BaseException, root: str) -> bool:
    """Whether the user's code asked for a whole package that is not there, which another machine may well have."""
    if not isinstance(error, ModuleNotFoundError) or not error.name or "." in error.name:
        return False
    return any(frame.f_code.co_filename.startswith(root) for frame, _ in traceback.walk_tb(error.__traceback__))


def _format_trace(error: BaseException, root: str) -> str:
    """From the user's first frame on, with paths relative to the snapshot."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith((os.path.dirname(__file__), "<frozen ")):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).replace(root + os.sep, "")
