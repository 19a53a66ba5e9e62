"""The C++ sources that the build knows, each with the flags that it is compiled with."""

import functools
import json
import os
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)


class Source(NamedTuple):
    path: Path
    flags: tuple[str, ...]


def list_sources() -> list[Source]:
    """Also those that the build includes in a joined one."""
    sources = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        path, command = Path(entry["file"]), shlex.split(entry["command"])
        # Tuning changes nothing that is checked.
        flags = tuple(flag for flag in command[1 : command.index("-o")] if not flag.startswith(("-O", "-f", "--param")))
        for file in map(Path, INCLUDE.findall(path.read_text())) if path.suffix == ".cxx" else [path]:
            if not file.is_relative_to(BUILD):
                sources[file] = Source(file, flags)
    return sorted(sources.values())


@functools.cache
def find_headers(path: Path) -> frozenset[Path]:
    """The project's own, however deep."""
    direct = {ROOT / name for name in INCLUDE.findall(path.read_text()) if (ROOT / name).exists()}
    return frozenset(direct.union(*map(find_headers, direct)))


def on_all_cores() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(len(os.sched_getaffinity(0)))
