"""A real git repository, for tests that need commits."""

import os
import subprocess

from tests.support.programs import write_files


class Repository:
    def __init__(self, folder):
        self.folder = folder
        self._seconds = 1_700_000_000
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / ".git").exists():
            self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        settings = ["user.name=Test", "user.email=test@example.com", "protocol.file.allow=always"]
        command = ["git", *(word for setting in settings for word in ("-c", setting)), *map(str, arguments)]
        environment = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_COMMITTER_DATE": f"{self._seconds} +0000"}
        return subprocess.check_output(command, cwd=self.folder, env=environment, text=True).strip()

    def write(self, files):
        return write_files(self.folder, files)

    def commit(self, files, message="A change", seconds_later=60):
        self.write(files)
        self._seconds += seconds_later
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")
