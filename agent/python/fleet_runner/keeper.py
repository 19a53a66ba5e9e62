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
PR_SET_NAME = 15
PR_SET_CHILD_SUBREAPER = 36
SHOW_STACK = signal.SIGUSR1
SIGSTKFLT = 16
# For a runner to end by itself once its agent has left, which spares starting the sweeper.
PARTING_SECONDS = 0.05

libc = ctypes.CDLL(None)


def fork_kept(lifeline_fd: int, output_fd: int, sweeper: list[str], runner_only: tuple[int, ...]) -> bool:
    """Returns True in the new runner, and False in its keeper once every process is gone."""
    os.dup2(output_fd, 1)
    os.dup2(output_fd, 2)
    os.close(output_fd)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    runner = os.fork()
    if runner == 0:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        os.close(lifeline_fd)
        os.setsid()
        libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # So that it can tell when a call left something running.
        return True

    libc.prctl(PR_SET_NAME, b"fleet-keeper", 0, 0, 0)  # The sandbox's own keeper leaves SIGTERM to one of that name.
    for descriptor in runner_only:
        os.close(descriptor)
    lifeline = socket.socket(fileno=lifeline_fd)
    statuses: dict[int, int] = {}
    _await_end(runner, lifeline, statuses)
    deadline = time.monotonic() + PARTING_SECONDS
    while (has_descendants := _reap(statuses)) and runner not in statuses and time.monotonic() < deadline:
        time.sleep(0.001)
    status = statuses.get(runner, signal.SIGTERM.value)
    if has_descendants:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        signal.signal(SIGSTKFLT, signal.SIG_IGN)  # Unlike its name, that marks it as a keeper across exec.
        lifeline.set_inheritable(True)
        os.execv(sweeper[0], [*sweeper, str(lifeline_fd), str(status)])
    with contextlib.suppress(OSError):
        channel.send(lifeline, status)
    return False


def has_children() -> bool:
    """Whether this process has one that is still running."""
    return _has_any_child() and any(map(_is_running_child, filter(str.isdigit, os.listdir("/proc"))))


def _has_any_child() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _reap(statuses: dict[int, int]) -> bool:
    """Notes the wait status of each child that has ended. False once there is no child left."""
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            statuses.setdefault(*ended)
    except ChildProcessError:
        return False
    return True


def _await_end(runner: int, lifeline: socket.socket, statuses: dict[int, int]) -> None:
    """Returns once the runner has ended, or the agent or the sandbox's own keeper has had enough of it."""
    wakeups, alarm = os.pipe2(os.O_NONBLOCK)
    for each in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(each, lambda *_: None)
    signal.set_wakeup_fd(alarm, warn_on_full_buffer=False)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    while _reap(statuses) and runner not in statuses:
        statuses.clear()
        if lifeline in select.select([lifeline, wakeups], [], [])[0]:
            with contextlib.suppress(OSError):
                if lifeline.recv(4096):
                    os.killpg(runner, SHOW_STACK)
                    time.sleep(0.1)
            return
        if signal.SIGTERM in os.read(wakeups, 4096):
            return


def _is_running_child(process: str) -> bool:
    with contextlib.suppress(OSError, ValueError), open(f"/proc/{process}/stat", "rb") as stat:
        state, parent = stat.read().rpartition(b")")[2].split()[:2]
        return int(parent) == os.getpid() and state != b"Z"
    return False
