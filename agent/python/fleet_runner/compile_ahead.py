"""Compiles Triton kernels into the cache, on all cores and with no GPU. Whatever fails here is compiled when it is run.

The other side of this is stages/build/compile_ahead.cpp.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import sys
from typing import Any

from . import specialisations
from .triton_keys import sharpen_keys


def compile_in_turn(compiler: Any, jobs: list[Any], queue: int, done: int) -> None:
    while number := os.read(queue, 4):
        source, target, options = jobs[int.from_bytes(number, "little")]
        with contextlib.suppress(Exception):
            compiler.compile(source, target=target, options=options)
            os.write(done, b".")


def main() -> None:
    request = json.load(sys.stdin)
    sys.path[:0] = request["search_path"]
    compiler = importlib.import_module("triton.compiler")
    sharpen_keys(compiler)
    jobs = []
    for described in request["specialisations"]:
        with contextlib.suppress(BaseException):  # A module that needs a GPU may also exit, or skip.
            jobs.append(specialisations.load(described))
    with contextlib.suppress(Exception):  # Once, and not in each worker.
        importlib.import_module("triton.runtime.cache").triton_key()

    (queue, feed), (results, done) = os.pipe(), os.pipe()
    for _ in range(min(request["cores"], len(jobs))):
        if os.fork() == 0:
            os.close(feed)
            compile_in_turn(compiler, jobs, queue, done)
            os._exit(0)
    os.close(queue)
    os.close(done)
    for number in range(len(jobs)):
        os.write(feed, number.to_bytes(4, "little"))
    os.close(feed)
    with open(results, "rb") as marks:
        print(f"\n{len(marks.read())} of {len(request['specialisations'])} are ready", flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
