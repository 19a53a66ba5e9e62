"""gpuemu's script protocol. Each call gets a process of its own, forked instead of started."""

from __future__ import annotations

import atexit
import base64
import contextlib
import gc
import io
import json
import math
import os
import signal
import sys
import threading
import types
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NoReturn

import numpy as np
import numpy.random

from . import faults
from .arena import DTYPES, Arena, Tensor
from .channel import Message
from .faults import FaultError
from .keeper import libc
from .messages import FaultKind
from .streams import flush_streams, reopen_streams

MFD_CLOEXEC = 1


class Script:
    def __init__(self, path: Path, root: str, inspect_run: Callable[[], bool]) -> None:
        """`inspect_run` is called in the script's process as it ends, and says whether it used the GPU."""
        self._path = path
        self._root = root
        self._inspect_run = inspect_run
        self._code = compile(path.read_bytes(), str(path), "exec", dont_inherit=True)

    def call(self, inputs: dict[str, Tensor], scalars: dict[str, Any], arena: Arena) -> bool:
        """Puts the outputs in the arena, and says whether the script used the GPU."""
        with _memory_file() as stdin, _memory_file() as stdout, _memory_file() as findings:
            _write_request(stdin, inputs, scalars)
            stdin.seek(0)
            child = os.fork()
            if child == 0:
                self._run_as_main(stdin, stdout, findings)
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            found = json.loads(_read_back(findings) or "{}")
            if "fault" in found:
                raise FaultError(**found["fault"])
            if code < 0:
                kind: FaultKind = "out_of_memory" if code == -signal.SIGKILL else "crash"
                raise FaultError(kind, f"was killed by {signal.Signals(-code).name}")
            if code > 0:
                raise FaultError("code", f"exited with status {code}", see_output=True, could_be_refusal=True)
            _read_reply(_read_back(stdout), arena)
            return bool(found.get("used_gpu"))

    def _run_as_main(self, stdin: IO[bytes], stdout: IO[bytes], findings: IO[bytes]) -> NoReturn:
        code = 1
        try:
            os.dup2(stdin.fileno(), 0)
            os.dup2(stdout.fileno(), 1)
            reopen_streams(line_buffered=False)
            found: Message = {}
            try:
                code = self._execute()
                found["used_gpu"] = self._inspect_run()
            except BaseException as error:
                found["fault"] = faults.describe(error, self._root)._asdict()
                found["fault"]["could_be_refusal"] = faults.could_be_refusal(error, self._root, False)
                sys.stderr.write(found["fault"]["trace"])
            findings.write(json.dumps(found).encode())
            findings.flush()
            _finish_as_python_would()
        finally:
            os._exit(code)

    def _execute(self) -> int:
        atexit._clear()
        numpy.random.seed(int.from_bytes(os.urandom(4), "little"))
        sys.argv = [str(self._path)]
        sys.path.insert(0, str(self._path.resolve().parent))
        main = sys.modules["__main__"] = types.ModuleType("__main__")
        main.__file__ = str(self._path)
        try:
            exec(self._code, vars(main))
        except SystemExit as request:
            if isinstance(request.code, int) or request.code is None:
                return request.code or 0
            print(request.code, file=sys.stderr)
            return 1
        return 0


def _finish_as_python_would() -> None:
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    for each in gc.get_objects():  # Only what was made since the warm parent froze its own.
        if issubclass(type(each), (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)):
            with contextlib.suppress(OSError, ValueError):
                each.flush()
    flush_streams()


def _memory_file() -> IO[bytes]:
    return open(libc.memfd_create(b"script", MFD_CLOEXEC), "w+b")  # Not every build of Python has it.


def _read_back(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()


def _write_request(file: IO[bytes], inputs: dict[str, Tensor], scalars: dict[str, Any]) -> None:
    encoded = {
        name: {
            "shape": tensor.shape,
            "strides": [math.prod(tensor.shape[axis + 1 :]) for axis in range(len(tensor.shape))],
            "dtype": tensor.dtype,
            "data": base64.b64encode(tensor.data).decode(),
        }
        for name, tensor in inputs.items()
    }
    kwargs = {name: value if isinstance(value, str) else json.dumps(value) for name, value in scalars.items()}
    file.write(json.dumps({"inputs": encoded, "kwargs": kwargs}).encode() + b"\n")


def _read_reply(printed: bytes, arena: Arena) -> None:
    try:
        reply = json.loads(printed)
    except ValueError:
        start = printed[:120].decode(errors="replace")
        raise FaultError("code", f"did not print one JSON document; its stdout began {start!r}") from None
    try:
        for name, output in reply.get("outputs", {"output": reply}).items():
            _read_tensor(name, output, arena)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise FaultError("code", f"printed JSON that is not a tensor's shape, dtype and data ({error!r})") from None


def _read_tensor(name: str, output: Message, arena: Arena) -> None:
    given = output["dtype"].lower()
    dtype = next((known for known in DTYPES if given in DTYPES[known]["aliases"]), given)
    shape, data = output["shape"], base64.b64decode(output["data"])
    if not all(isinstance(extent, int) and extent >= 0 for extent in shape):
        raise ValueError(f"the shape is {shape}")
    if dtype in DTYPES and len(data) != (needed := math.prod(shape) * DTYPES[dtype]["bytes"]):
        raise FaultError("code", f"gave {len(data)} bytes for {dtype}{shape}, which takes {needed}")
    arena.add_output(name, dtype, shape).data[:] = np.frombuffer(data, np.uint8)
