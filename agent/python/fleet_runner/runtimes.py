"""Asks a vendor's runtime about this process, and never loads or starts one that the user's code has not.

This also runs in a suite's interpreter, so it imports only the standard library.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Callable

# Waits until the device is idle, and gives the runtime's error code, or 0.
Wait = Callable[[], int]

DEVICE_LOST = 0x7000_0001
# After these, every call in the process fails: an illegal address, a device's assert, a launch that failed. HIP has
# CUDA's numbers.
STICKY_ERRORS = {700, 702, 709, 710, 714, 715, 716, 717, 718, 719, DEVICE_LOST}
# Any vendor's GPU, under Windows.
WSL_NODE = "/dev/dxg"


class Runtime:
    name: str
    # How the names of the libraries begin, by which another program reaches the GPU.
    drivers: tuple[str, ...]

    def __init__(self) -> None:
        self._wait: Wait | None = None

    def is_in_use(self) -> bool:
        raise NotImplementedError

    def find_wait(self) -> Wait:
        """The search can be slow, and what it finds is not. That does nothing if the runtime has not started."""
        with contextlib.suppress(OSError, AttributeError):
            self._wait = self._wait or self._search()
        return self._wait or (lambda: 0)

    def _search(self) -> Wait | None:
        raise NotImplementedError


class Cuda(Runtime):
    name = "CUDA"
    drivers = ("libcuda.so",)

    def is_in_use(self) -> bool:
        driver = loaded_driver()
        if driver is None:
            return False
        flags, active, current = ctypes.c_uint(), ctypes.c_int(), ctypes.c_void_p()
        driver.cuDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(active))
        driver.cuCtxGetCurrent(ctypes.byref(current))
        return bool(active.value or current.value)

    def _search(self) -> Wait | None:
        driver = loaded_driver()
        return driver.cuCtxSynchronize if driver else None


class Rocm(Runtime):
    """Any call starts HIP, so none is made before the process has opened the device."""

    name = "HIP"
    drivers = ("libamdhip64.so", "libamdocl64.so", "libhsa-runtime64.so")

    def is_in_use(self) -> bool:
        if not _holds("/dev/kfd"):
            return False
        hip = _find_loaded("libamdhip64")
        if hip is None or _find_loaded("libamdocl64"):
            return True
        # Counting the cards opens the device too, but only memory or a stream makes it active.
        flags, active = ctypes.c_uint(), ctypes.c_int()
        hip.hipDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(active))
        return bool(active.value)

    def _search(self) -> Wait | None:
        hip = _find_loaded("libamdhip64") if _holds("/dev/kfd") else None
        return hip.hipDeviceSynchronize if hip else None


class LevelZero(Runtime):
    name = "Level Zero"
    drivers = ("libze_intel_gpu.so", "libigdrcl.so")

    def is_in_use(self) -> bool:
        """Neither this API nor OpenCL lists a process's contexts."""
        return _holds("/dev/dri/")

    def _search(self) -> Wait | None:
        loader = _find_loaded("libze_loader") if self.is_in_use() else None
        if loader is None:
            return None
        devices = [device for driver in _list(loader.zeDriverGet) for device in _list(loader.zeDeviceGet, driver)]
        # Before version 1.14 of the API, a device as a whole cannot be waited for.
        calls = [
            getattr(loader, name) for name in ("zeDeviceSynchronize", "zeDeviceGetStatus") if hasattr(loader, name)
        ]

        def wait() -> int:
            return DEVICE_LOST if DEVICE_LOST in [call(device) for device in devices for call in calls] else 0

        return wait if devices else None


def runtime_of(vendor: str) -> Runtime:
    return Rocm() if vendor == "amd" else LevelZero() if vendor == "intel" else Cuda()


def loaded_driver() -> ctypes.CDLL | None:
    """NVIDIA's."""
    try:
        return ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return None


def _find_loaded(name: str) -> ctypes.CDLL | None:
    """Wheels bring copies of their own, with other versions and hashes in their names."""
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        paths = {line[line.index("/") : -1] for line in maps if f"/{name}" in line}
    for path in sorted(paths):
        if os.path.basename(path).startswith(name):
            with contextlib.suppress(OSError):
                return ctypes.CDLL(path, mode=os.RTLD_NOLOAD)
    return None


def _holds(node: str) -> bool:
    """Whether this process has a file open whose path begins so."""
    for number in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/self/fd/{number}").startswith((node, WSL_NODE)):
                return True
    return False


def _list(ask: Callable[..., int], *owner: ctypes.c_void_p) -> list[ctypes.c_void_p]:
    count = ctypes.c_uint32(64)
    handles = (ctypes.c_void_p * count.value)()
    has_failed = ask(*owner, ctypes.byref(count), handles) != 0
    return [] if has_failed else [ctypes.c_void_p(handle) for handle in handles[: count.value]]
