"""Tells a fault of the user's code from one of the machine, and words it for the agent."""

from __future__ import annotations

import errno
import inspect
import os
import re
import traceback
from typing import Any

from .messages import Faulted, FaultKind

MACHINE_SYMPTOMS = (
    "uncorrectable ecc error",
    "uncorrectable nvlink error",
    "no cuda-capable device",
    "no cuda gpus are available",
    "driver version is insufficient",
    "busy or unavailable",
    "failed to find c compiler",
)
MEMORY_SYMPTOMS = (
    "out of memory",
    "resource_exhausted",
    "can't allocate memory",
    "_alloc_failed",
    "_allocation_failed",
)
# As PyTorch, Triton, JAX, CuPy and the vendors' libraries word what a device or its driver reports.
DEVICE_ERROR = re.compile(
    r"\b(cuda|hip|rocm|sycl|opencl|level.zero|cublas|cudnn|nccl)\w*[ _]?(driver |runtime |backend )?(error|fail)"
    r"|error \[(cuda|hip)\]|(ur|ze)_result_error|status_(execution_failed|internal_error)|acceleratorerror"
    r"|illegal (memory|address|instruction)|misaligned address|device-side assert|launch fail|invalid configuration"
    r"|memory access fault"
)
COMPILER_ERROR = re.compile(r"\berror( #[\w-]+)?: |: undefined reference|: cannot find ")
# What code says that can only run on a GPU, and what Triton's interpreter says of all that it lacks.
GPU_SYMPTOMS = re.compile(
    r"not compiled with cuda|found no nvidia driver|no cuda gpus are available|0 active drivers|cuda_home environment"
    r"|requires cuda support|expected a cuda device|must be (a )?cuda tensor|^notimplementederror: only a gpu"
    r"|^interpretererror.*(notimplementederror|interpreterbuilder|unsupported data type|fail to convert)"
)


class FaultError(Exception):
    """A fault that the runner itself has found. For the kind "code", the message goes on from "the op"."""

    def __init__(self, kind: FaultKind, message: str, could_be_refusal: bool = False, **more: Any) -> None:
        super().__init__(message)
        self.report = Faulted(kind, message, **more)
        self.could_be_refusal = could_be_refusal


def place_of(code: Any) -> tuple[str, str]:
    """Where a function or a class is defined: as "ops.py:12" from the config's folder, and as a line of a traceback."""
    try:
        source = inspect.unwrap(getattr(code, "func", code))
        if inspect.isclass(source):
            source = next(each for each in vars(source).values() if inspect.isfunction(each))
        path, line = source.__code__.co_filename, source.__code__.co_firstlineno
    except (AttributeError, StopIteration):
        return getattr(code, "__name__", type(code).__name__), ""
    return f"{os.path.relpath(path)}:{line}", f'  File "{path}", line {line}, in {source.__name__}\n'


def mistake_in(code: Any, message: str) -> FaultError:
    """Where code and config do not fit together, which says nothing of the kernel."""
    place, trace = place_of(code)
    return FaultError("mistake", f"{place}: {message}", trace=trace)


def describe_without_gpu(error: BaseException, root: str) -> Faulted:
    """For an op on the CPU, which is not at fault for wanting a GPU."""
    report = describe(error, root)
    if isinstance(error, FaultError) or not GPU_SYMPTOMS.search(f"{type(error).__name__}: {error}".lower()):
        return report
    summary = report.message.removeprefix("raised ").removeprefix("this machine cannot run it: ")
    return report._replace(kind="needs_gpu", message=f"it needs a GPU, and cannot be simulated: {summary}")


def describe(error: BaseException, root: str) -> Faulted:
    if isinstance(error, FaultError):
        return error.report._replace(trace=error.report.trace.replace(root + os.sep, ""))
    trace, exception = _format_trace(error, root), type(error).__name__
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    summary = ": ".join([exception, *_tell_of_build(lines)[:1]])[:500].replace(root + os.sep, "")
    kind = _kind_of(error, root)
    message = (
        f"this machine cannot run it: {summary}" if kind in ("machine", "missing_package") else f"raised {summary}"
    )
    # Nothing else tells one bare assert from another.
    statements = [] if lines else [frame.line or "" for frame in traceback.extract_tb(error.__traceback__)]
    return Faulted(kind, message, trace[-8000:], exception, "".join(statements[-1:]).partition("#")[0].strip()[:200])


def could_be_refusal(error: BaseException, root: str, is_reference: bool) -> bool:
    kind = describe(error, root).kind
    if is_reference:
        return kind in ("code", "out_of_memory")
    if isinstance(error, FaultError):
        return error.could_be_refusal
    # A name that does not exist is a mistake in the code, whatever input leads there.
    return describe_without_gpu(error, root).kind == "code" and not isinstance(error, (NameError, AttributeError))


def _tell_of_build(lines: list[str]) -> list[str]:
    """An extension's failure begins with a command line, which is the same whatever is wrong."""
    if not lines or not lines[0].startswith("Error building extension"):
        return lines
    return [f"{lines[0].partition(':')[0]}: {line}" for line in lines[1:] if COMPILER_ERROR.search(line)] or lines


def _kind_of(error: BaseException, root: str) -> FaultKind:
    text = str(error).lower()
    if isinstance(error, MemoryError) or any(symptom in text for symptom in MEMORY_SYMPTOMS):
        return "out_of_memory"
    if _lacks_package(error, root):
        return "missing_package"
    lacks_disk = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO)
    if lacks_disk or any(symptom in text for symptom in MACHINE_SYMPTOMS):
        return "machine"
    return "crash" if DEVICE_ERROR.search(f"{type(error).__name__.lower()}: {text}") else "code"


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
    while frames and frames.tb_next and frames.tb_frame.f_code.co_filename.endswith("/torch/nn/modules/module.py"):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).replace(root + os.sep, "")
