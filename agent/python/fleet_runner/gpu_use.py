"""Whether code that takes and returns host values has used the GPU at all, and a way to wait for it."""

from __future__ import annotations

import ctypes
import glob
import os
import secrets
import tempfile
from pathlib import Path


class GpuWatch:
    """This process shows it by its CUDA context, and a program that it runs by loading the driver."""

    def __init__(self) -> None:
        self._prefix = os.path.join(tempfile.gettempdir(), f"gpufleet-loaded-{secrets.token_hex(8)}")
        os.environ.update(LD_DEBUG="libs", LD_DEBUG_OUTPUT=self._prefix)

    def has_seen_use(self) -> bool:
        seen = has_context()
        for log in map(Path, glob.glob(glob.escape(self._prefix) + ".*")):
            lines = log.read_text(errors="replace").splitlines()
            seen = seen or any("calling init:" in line and "/libcuda.so" in line for line in lines)
            log.unlink()
        return seen


def synchronize() -> None:
    """Waits for every stream of this thread's context, if it has one."""
    if driver := loaded_driver():
        driver.cuCtxSynchronize()


def loaded_driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return None


def has_context() -> bool:
    driver = loaded_driver()
    if driver is None:
        return False
    flags, active, current = ctypes.c_uint(), ctypes.c_int(), ctypes.c_void_p()
    driver.cuDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(active))
    driver.cuCtxGetCurrent(ctypes.byref(current))
    return bool(active.value or current.value)
