"""Each kernel's part in the timed calls of an op."""

from __future__ import annotations

import collections
import ctypes
import functools
import re
import statistics
from collections.abc import Sequence

from .cupti import Activity
from .keeper import libc
from .messages import KernelTime, Resources

MOST_KERNELS = 100
LONGEST_NAME = 300


def sum_up_kernels(calls: Sequence[Sequence[Activity]], local_memory: dict[bytes, int]) -> list[KernelTime]:
    """The longest first. A kernel's sizes and resources are those of its longest launch."""
    by_name: dict[str, list[list[Activity]]] = collections.defaultdict(lambda: [[] for _ in calls])
    for number, call in enumerate(calls):
        for launch in call:
            by_name[name_of(launch.symbol)][number].append(launch)
    kernels = [_sum_up(name, launches, local_memory) for name, launches in by_name.items()]
    usual = [each for each in kernels if each["launches"]]
    return sorted(usual, key=lambda each: -each["microseconds"])[:MOST_KERNELS]


def _sum_up(name: str, by_call: list[list[Activity]], local_memory: dict[bytes, int]) -> KernelTime:
    by_sizes: dict[object, list[Activity]] = collections.defaultdict(list)
    for launch in (each for call in by_call for each in call):
        by_sizes[launch.grid, launch.block].append(launch)
    longest = max(by_sizes.values(), key=_nanoseconds)[0]
    return KernelTime(
        name=name,
        launches=statistics.median_high(map(len, by_call)),
        microseconds=statistics.median_high(map(_nanoseconds, by_call)) / 1e3,
        grid=longest.grid,
        block=longest.block,
        resources=Resources(
            registers=longest.registers,
            spills=None,
            local_memory=local_memory.get(longest.symbol),
            shared_memory=longest.shared_memory,
        ),
    )


def _nanoseconds(launches: Sequence[Activity]) -> int:
    return sum(max(each.end - each.start, 0) for each in launches)


@functools.cache
def name_of(symbol: bytes) -> str:
    """Without what is the same for most kernels: the result, the parameters and PyTorch's namespaces."""
    demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    demangle.restype = ctypes.c_void_p
    plain = demangle(symbol, None, None, None) if symbol.startswith(b"_Z") else None
    name = (ctypes.string_at(plain) if plain else symbol).decode(errors="replace")
    libc.free(ctypes.c_void_p(plain))
    name = re.sub(r"^void |\(anonymous namespace\)::|\bat::(native::)?", "", name)
    depth = 0
    for place, character in enumerate(name):
        depth += (character == "<") - (character == ">")
        if character == "(" and depth == 0:
            return name[: min(place, LONGEST_NAME)]
    return name[:LONGEST_NAME]
