"""The standard streams of a process that was forked, not started."""

from __future__ import annotations

import contextlib
import os
import sys

from .keeper import libc


def reopen_streams(line_buffered: bool) -> None:
    """The old objects remember what kind of file their descriptors used to be."""
    buffering = 1 if line_buffered else -1
    streams = {
        "stdin": os.fdopen(0, encoding="utf-8", closefd=False),
        "stdout": os.fdopen(1, "w", buffering, encoding="utf-8", errors="backslashreplace", closefd=False),
        "stderr": os.fdopen(2, "w", 1, encoding="utf-8", errors="backslashreplace", closefd=False),
    }
    for name, stream in streams.items():
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)


def flush_streams() -> None:
    """Python's and C's, through which a kernel's printf comes."""
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()
    libc.fflush(None)
