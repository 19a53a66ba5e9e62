"""What an NVIDIA GPU has run for this process, and when, from CUPTI's activity records."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .runtimes import loaded_driver

MEMCPY, MEMSET, CONCURRENT_KERNEL = 1, 2, 10
FLUSH_FORCED = 1
TO_DEVICE = b"memcpy to the device"
COPIES = {1: TO_DEVICE, 2: b"memcpy to the host"}
BUFFER_BYTES = 1 << 16
DRIVER_CALLS = 1
# By the id of each call that launches a kernel, which of its arguments is the function.
LAUNCH_CALLS = {307: 0, 442: 0, 477: 0, 478: 0, 652: 1, 653: 1}
LOCAL_SIZE_BYTES = 3
# Every version of these records since CUDA 9 begins alike.
KIND = struct.Struct("=I")
TRANSFER = struct.Struct("=4xB3xQQQ8xII")
KERNEL = struct.Struct("=6xH8xQQ16xI3i3iii8xI8xQ")

_Size = ctypes.c_size_t
_Request = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_void_p), ctypes.POINTER(_Size), ctypes.POINTER(_Size))
_Complete = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint32, ctypes.c_void_p, _Size, _Size)
_Notify = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_uint32, ctypes.c_void_p)


class _DriverCall(ctypes.Structure):
    _fields_ = (
        ("site", ctypes.c_int),
        ("name", ctypes.c_char_p),
        ("arguments", ctypes.POINTER(ctypes.c_void_p)),
        ("result", ctypes.c_void_p),
        ("symbol", ctypes.c_char_p),
    )


class Activity(NamedTuple):
    """A kernel, a copy or a fill. Times are in nanoseconds."""

    # The order in which the host asked for them.
    place: int
    start: int
    end: int
    stream: int
    symbol: bytes
    grid: tuple[int, ...] = ()
    block: tuple[int, ...] = ()
    registers: int | None = None
    shared_memory: int | None = None
    moved_bytes: int = 0


class Tracer:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._cupti = library
        self._buffers: list[Any] = []
        self._spare: list[int] = []
        self._filled: list[tuple[int, int]] = []
        self._callbacks = _Request(self._lend), _Complete(self._take_back)

    def start(self) -> bool:
        """False where the card, the driver or another profiler does not allow it."""
        return not self._cupti.cuptiActivityRegisterCallbacks(*self._callbacks) and not any(
            self._cupti.cuptiActivityEnable(kind) for kind in (CONCURRENT_KERNEL, MEMCPY, MEMSET)
        )

    def collect(self) -> list[Activity]:
        """Since the last time, in order. The device must be idle."""
        self._cupti.cuptiActivityFlushAll(FLUSH_FORCED)
        activities = []
        while self._filled:
            address, size = self._filled.pop()
            record = ctypes.c_void_p()
            cursor = ctypes.c_void_p(address), _Size(size), ctypes.byref(record)
            while not self._cupti.cuptiActivityGetNextRecord(*cursor):
                activities.append(_read(record.value or 0))
            self._spare.append(address)
        return sorted(filter(None, activities), key=lambda each: (each.place, each.start))

    @contextlib.contextmanager
    def measure_local_memory(self, by_symbol: dict[bytes, int]) -> Iterator[None]:
        """Of the kernels that are launched meanwhile, outside graphs. Their records always say 0."""
        functions: dict[bytes, int] = {}

        def note(_own: int, _domain: int, which: int, address: int) -> None:
            call = _DriverCall.from_address(address)
            functions[call.symbol] = call.arguments[LAUNCH_CALLS[which]]

        notify, subscriber, size = _Notify(note), ctypes.c_void_p(), ctypes.c_int()
        is_subscribed = not self._cupti.cuptiSubscribe(ctypes.byref(subscriber), notify, None)
        try:
            for which in LAUNCH_CALLS if is_subscribed else ():
                self._cupti.cuptiEnableCallback(1, subscriber, DRIVER_CALLS, which)
            yield
        finally:
            if is_subscribed:
                self._cupti.cuptiUnsubscribe(subscriber)
        driver = loaded_driver()
        for symbol, function in functions.items():
            asked = ctypes.byref(size), LOCAL_SIZE_BYTES, ctypes.c_void_p(function)
            if driver and not (driver.cuFuncGetAttribute(*asked) and driver.cuKernelGetAttribute(*asked, 0)):
                by_symbol[symbol] = size.value

    def _lend(self, address: Any, size: Any, most_records: Any) -> None:
        if not self._spare:
            self._buffers.append(ctypes.create_string_buffer(BUFFER_BYTES))
            self._spare.append(ctypes.addressof(self._buffers[-1]))
        address[0], size[0], most_records[0] = self._spare.pop(), BUFFER_BYTES, 0

    def _take_back(self, _context: int, _stream: int, address: int, _size: int, filled: int) -> None:
        self._filled.append((address, filled))


def _read(record: int) -> Activity | None:
    def fields(layout: struct.Struct) -> tuple[int, ...]:
        return layout.unpack(ctypes.string_at(record, layout.size))

    (kind,) = fields(KIND)
    if kind in (MEMCPY, MEMSET):
        way, size, start, end, stream, place = fields(TRANSFER)
        symbol = COPIES.get(way, b"memcpy") if kind == MEMCPY else b"memset"
        return Activity(place, start, end, stream, symbol, moved_bytes=size)
    if kind != CONCURRENT_KERNEL:
        return None  # A profiler of the user's has asked for it.
    registers, start, end, stream, *sizes, static, dynamic, place, name = fields(KERNEL)
    symbol = ctypes.string_at(name) if name else b""
    grid, block = tuple(sizes[:3]), tuple(sizes[3:])
    return Activity(place, start, end, stream, symbol, grid, block, registers, static + dynamic)


@functools.cache
def start_tracer() -> Tracer | None:
    """With the CUPTI that the framework has loaded, which fits its CUDA."""
    loaded = re.search(r"/.*/libcupti[^/\n]*\.so[.\d]*$", Path("/proc/self/maps").read_text(), re.MULTILINE)
    tracer = Tracer(ctypes.CDLL(loaded[0])) if loaded else None
    return tracer if tracer and tracer.start() else None
