"""Gathers what a process uses of its machine, as few paths: each installed package counts as one."""

from __future__ import annotations

import contextlib
import os
import sys
import time

# These change by themselves, or go by content, or are known by other means.
PASSING = ("/proc/", "/sys/", "/dev/", "/run/", "/etc/", os.path.dirname(os.path.dirname(__file__)) + os.sep)
CACHES = (".triton", ".nv", ".cupy", ".ccache", ".cache/torchinductor", ".cache/pycache")
DRIVER = ("libcuda.", "libnvidia-")


class Outside:
    def __init__(self, root: str) -> None:
        home = os.path.expanduser("~")
        self._ignored = (*PASSING, root + os.sep, *(os.path.realpath(f"{home}/{each}") + os.sep for each in CACHES))
        self._ignored += tuple(f"{home}/{each}/" for each in CACHES)
        self._home = home + os.sep
        self._standard = os.path.dirname(os.__file__) + os.sep
        self._started_at = time.time()
        self._known: set[str] = set()
        self._news: list[str] = []

    def _add(self, path: str) -> None:
        if path not in self._known:
            self._known.add(path)
            self._news.append(path)

    def add_file(self, path: str) -> None:
        if path.startswith(self._ignored):
            return
        for packages in ("/site-packages/", "/dist-packages/"):
            folder, found, rest = path.partition(packages)
            if found:
                self._add(folder + found + rest.partition(os.sep)[0])
                return
        if path.startswith(self._standard) or path in self._known or os.path.isdir(path):
            return
        if not self._is_of_this_job(path):
            self._add(path)

    def add_folder(self, path: str) -> None:
        """Only the names in it count. A job's /tmp is not the machine's."""
        if path != "/tmp" and not (path + os.sep).startswith(self._ignored) and not self._is_of_this_job(path):
            self._add(path + os.sep)

    def _is_of_this_job(self, path: str) -> bool:
        try:
            # A file's time is coarser than the clock's.
            return os.stat(path).st_ctime > self._started_at - 0.02 and not os.path.ismount(path)
        except OSError:
            is_temporary = path.startswith(("/tmp/", os.environ.get("TMPDIR", "/tmp") + os.sep))
            return is_temporary and not path.startswith(self._home)

    def add_surroundings(self) -> None:
        """The libraries that are loaded, and the folders in which a new package or program would be found."""
        self.add_file(os.path.realpath(sys.executable))
        for folder in [*sys.path, *os.get_exec_path()]:
            if isinstance(folder, str) and os.path.isabs(folder) and os.path.isdir(folder):
                self.add_folder(os.path.normpath(folder))
        with contextlib.suppress(OSError), open("/proc/self/maps") as maps:
            for path in {line[line.index("/") : -1] for line in maps if ".so" in line and "/" in line}:
                if not os.path.basename(path).startswith(DRIVER):
                    self.add_file(path)

    def take_news(self) -> list[str]:
        news, self._news = self._news, []
        return news
