"""The warm parent: imports a framework once, then forks a runner for each request."""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
import select
import signal
import socket
import sys
import warnings
from typing import Callable

from . import channel, keeper, server
from .frameworks import PRELOADS
from .messages import Start

AGENT_FD = 3
# Each waits for a lull of so many seconds, since no runner can be forked meanwhile.
Chore = tuple[float, Callable[[], None]]


def preload(framework: str) -> None:
    for module in PRELOADS[framework]:
        # A runner that needs what is missing imports it again, and reports that.
        with contextlib.suppress(Exception):
            importlib.import_module(module)
    gc.freeze()  # Collecting in a child would copy every page that holds an object.


def fingerprint_triton() -> None:
    """Triton hashes its own large library before a process's first launch, and keeps the result."""
    for module in ("triton.runtime.cache", "triton.compiler.compiler"):
        with contextlib.suppress(Exception):
            sys.modules[module].triton_key()


def import_decompositions(on_gpu: bool) -> None:
    """The first draw of a PyTorch reference would import them, and sympy and Dynamo with them, in every runner."""
    if "torch" in sys.modules:
        with contextlib.suppress(Exception):
            importlib.import_module("torch._decomp")
            importlib.import_module("torch.fx.experimental.symbolic_shapes")
            if not on_gpu:  # It may ask for the card, which a process that forks must not.
                importlib.import_module("torch._dynamo")
        gc.freeze()


def chores_for(start: Start) -> list[Chore]:
    """What spares later runners like this one some work."""
    if start.is_reference:
        return [(3, lambda: import_decompositions(start.on_gpu))]
    return [(0.5, fingerprint_triton)] if start.on_gpu else []


def become(start: Start, control: int, arena: int) -> None:
    """Replaces this process with a native kernel's runner, or with a tool that starts a runner."""
    for descriptor in (control, arena):
        os.set_inheritable(descriptor, True)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvp(start.command[0], [*start.command, json.dumps(start._asdict()), str(control), str(arena)])


def main() -> None:
    agent = socket.socket(fileno=AGENT_FD)
    agent.set_inheritable(False)
    preload(sys.argv[1])
    warnings.filterwarnings("ignore", message=r".*fork\(\).*")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    chores: list[Chore] = []
    has_served = False
    while True:
        while chores and not select.select([agent], [], [], chores[0][0])[0]:
            chores.pop(0)[1]()
        message, descriptors = channel.receive_with_descriptors(agent)
        if message is None:
            return
        start = Start(**message)
        if not has_served:
            chores = chores_for(start)
        has_served = True
        control, lifeline, output, arena = descriptors
        if os.fork() == 0:
            agent.close()
            os.environ.update(start.variables)
            if keeper.fork_kept(lifeline, output, start.sweeper, runner_only=(control, arena)):
                become(start, control, arena) if start.command else server.serve(start, control, arena)
            os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


sys.path[:] = [entry for entry in sys.path if entry not in ("", os.getcwd())]
if sys.argv[1] == "--serve":  # Under a tool, which cannot follow a fork.
    server.serve(Start(**json.loads(sys.argv[2])), int(sys.argv[3]), int(sys.argv[4]))
else:
    main()
