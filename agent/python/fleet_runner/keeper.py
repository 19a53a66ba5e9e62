"""Stands between the warm parent and a runner, and sees that nothing the runner started outlives it."""

from __future__ import annotations

import contextlib
import ctypes
import os
import select
import signal
import socket
import time

from . import channel

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
SHOW_STACK = signal.SIGUSR1

libc = ctypes.CDLL(None)


def fork_kept(lifeline_fd: int, output_fd: int, runner_only: tuple[int, ...]) -> bool:
    """Returns True in the new runner, and False in its keeper once every process is gone."""
    os.dup2(output_fd, 1)
    os.dup2(output_fd, 2)
    os.close(output_fd)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    runner = os.fork()
    if runner == 0:
        os.close(lifeline_fd)
        os.setsid()
        libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # So that it can tell when a call left something running.
        return True

    for descriptor in runner_only:
        os.close(descriptor)
    lifeline = socket.socket(fileno=lifeline_fd)
    status = _await_end(runner, lifeline)
    _end_descendants()
    with contextlib.suppress(OSError):
        channel.send(lifeline, status)
    return False


def has_children() -> bool:
    """Whether this process has one that is still running."""
    return any(state != "Z" for _, state in _children()) if _has_any_child() else False


def _has_any_child() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _await_end(runner: int, lifeline: socket.socket) -> int:
    """The runner's wait status, once it has ended or the agent has had enough of it."""
    wakeups, alarm = os.pipe2(os.O_NONBLOCK)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(alarm, warn_on_full_buffer=False)
    while True:
        ended, status = os.waitpid(runner, os.WNOHANG)
        if ended:
            return status
        if lifeline in select.select([lifeline, wakeups], [], [])[0]:
            break
        os.read(wakeups, 4096)

    with contextlib.suppress(OSError):
        if lifeline.recv(4096):
            os.killpg(runner, SHOW_STACK)
            time.sleep(0.1)
    os.kill(runner, signal.SIGKILL)
    return os.waitpid(runner, 0)[1]


def _children() -> list[tuple[int, str]]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as stat:
            state, parent = stat.read().rpartition(b")")[2].split()[:2]
            if int(parent) == os.getpid():
                found.append((int(name), state.decode()))
    return found


def _end_descendants() -> None:
    """A child's children become ours as it dies, so this goes on until there is none."""
    while _has_any_child():
        for child, _ in _children():
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
