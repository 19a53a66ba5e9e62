"""The warm parent: imports a framework once, then forks a runner for each request."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import select
import signal
import socket
import sys
import warnings

from . import channel, keeper, server
from .frameworks import PRELOADS

AGENT_FD = 3
LULL_SECONDS = 0.5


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


def main() -> None:
    agent = socket.socket(fileno=AGENT_FD)
    agent.set_inheritable(False)
    sys.path[:] = [entry for entry in sys.path if entry not in ("", os.getcwd())]
    preload(sys.argv[1])
    warnings.filterwarnings("ignore", message=r".*fork\(\).*")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    is_fingerprinted = False
    while True:
        if not is_fingerprinted and not select.select([agent], [], [], LULL_SECONDS)[0]:
            fingerprint_triton()
            is_fingerprinted = True
        settings, descriptors = channel.receive_with_descriptors(agent)
        if settings is None:
            return
        control, lifeline, output, arena = descriptors
        if os.fork() == 0:
            agent.close()
            if keeper.fork_kept(lifeline, output, runner_only=(control, arena)):
                server.serve(settings, control, arena)
            os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


main()
