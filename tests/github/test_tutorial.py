"""Follows docs/tutorial.md as its reader does: types its commands, and looks for what it shows."""

import html
import json
import os
import re
import signal
import subprocess
import types

import tomllib

from tests.github.double.server import Double
from tests.github.hub import Hub
from tests.support.manual import blocks_of
from tests.support.programs import BIN, PATIENCE, REPOSITORY, clean_environment, fetch, wait_for, write_files


def shows(actual, sample):
    """In a sample, "..." stands for any text, and a number with a point for any number."""
    pattern = ""
    for piece in re.split(r"(\s*\.\.\.\s*|\d+\.\d+)", sample.strip()):
        is_number = re.fullmatch(r"\d+\.\d+", piece)
        pattern += ".*" if piece.strip() == "..." else r"[\d.e+-]+" if is_number else re.escape(piece)
    return re.search(pattern, actual, re.DOTALL) is not None


class ReadersHub(Hub):
    """The double alone, since the reader starts the coordinator."""

    def __init__(self, folder):
        self.github = Double(folder / "github")
        self.cluster = types.SimpleNamespace(folder=folder, url=None)


class Reader:
    """Has terminals and a browser, and puts the double and free ports in place of the page's addresses."""

    def __init__(self, folder):
        self.folder = folder
        self.hub = ReadersHub(folder)
        self.project = self.hub.project("acme/kernels", {})
        self.hosted = self.project.repository
        self.hosted.git("update-ref", "-d", "refs/heads/main")
        self.hosted.git("config", "receive.denyCurrentBranch", "ignore")
        self.addresses = {
            "https://github.com/acme/kernels.git": str(self.hosted.folder),
            "github-setup": f"github-setup --url {self.hub.github.url} --listen 127.0.0.1:0",
        }
        home = write_files(folder / "home", {".gitconfig": "[user]\nname = Test\nemail = test@example.com\n"})
        path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
        self.login = clean_environment(
            folder / "coordinator", HOME=str(home), PWD=str(home), PATH=path, FLEET_LISTEN="127.0.0.1:0"
        )
        self.first_terminal = self.login
        self.shells = []
        self.screen = ""
        self.conclusions = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for shell in reversed(self.shells):
            if shell.poll() is None:
                os.killpg(shell.pid, signal.SIGTERM)
                shell.wait(PATIENCE)
        self.hub.github.close()

    def start(self, commands, environment):
        """Returns the shell, and the file of its output. The shell outlives a signal until its command has ended."""
        for example, ours in self.addresses.items():
            commands = commands.replace(example, ours)
        assert not re.search(r"github\.com|:742\d", commands), "this address is not the test's own"
        log = self.folder / f"shell-{len(self.shells)}.log"
        with log.open("w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            command = ["bash", "-ec", f"trap exit TERM\n{commands}"]
            shell = subprocess.Popen(command, cwd=environment["PWD"], env=environment, process_group=0, **streams)
        self.shells.append(shell)
        return shell, log

    def await_line(self, shell, log, pattern):
        wait_for(lambda: re.search(pattern, log.read_text()) or shell.poll() is not None, pattern)
        assert shell.poll() is None, log.read_text()
        return re.search(pattern, log.read_text())

    def type(self, commands):
        if re.match(r"# In a \w+ terminal", commands):
            shell, log = self.start(commands, self.login)
            if self.hub.cluster.url is None:
                url = self.await_line(shell, log, r"listening.*?(http://[\d.:]+)")[1]
                self.hub.cluster.url = self.addresses["http://127.0.0.1:7420"] = url
            else:
                self.await_line(shell, log, "enrolled")
            return
        state = self.folder / "variables"
        shell, log = self.start(f"trap 'env -0 >{state}' EXIT\n{commands}", self.first_terminal)
        if "github-setup" in commands:
            self.create_app(self.await_line(shell, log, r"(http://\S+)\n")[1])
        code = shell.wait(PATIENCE)
        self.screen = log.read_text()
        assert code == (1 if "# exits with 1" in commands else 0), commands + self.screen
        self.first_terminal = dict(entry.split("=", 1) for entry in state.read_text().split("\0") if entry)

    def create_app(self, link):
        manifest = json.loads(html.unescape(re.search(r'value="(.*?)"', fetch(link)[2].decode())[1]))
        github = self.hub.github
        github.permissions, github.events = manifest["default_permissions"], manifest["default_events"]
        github.webhook_url = manifest["hook_attributes"]["url"]
        assert fetch(f"{manifest['redirect_url']}?code=granted&{link.partition('?')[2]}")[0] == 200

    def read_pull_request(self):
        """Of the branch that is checked out, as it was last pushed. Returns our comment."""
        self.type("git branch --show-current")
        branch, home = self.screen.strip(), self.hosted.describe()
        head = {"ref": branch, "sha": self.hosted.tip(branch), "repo": home}
        base = {"ref": "main", "sha": self.hosted.tip("main"), "repo": home}
        action = "synchronize" if self.hosted.pulls else "opened"
        self.hosted.git("update-ref", "refs/pull/1/head", head["sha"])
        self.hosted.pulls[1] = {"number": 1, "state": "open", "draft": False, "base": base, "head": head}
        self.project.tell_of_pull(action)
        check = self.project.verdict(head["sha"])
        self.conclusions.append((check["name"], check["conclusion"]))
        return self.project.comment()


def test_the_tutorial_leads_from_an_empty_folder_to_a_pull_requests_check(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    with Reader(folder) as reader:
        for place, language, text in blocks_of(REPOSITORY / "docs/tutorial.md"):
            if language == "sh":
                reader.type(text)
            elif language == "toml":
                written = tomllib.loads((folder / "home/kernels/fleet.toml").read_text())
                assert written == tomllib.loads(text) | {"project": {"name": "kernels"}}, place
            else:
                seen = reader.read_pull_request() if language == "quote" else reader.screen
                assert shows(seen, text), f"{place} is not what the reader sees:\n{seen}"
    assert reader.conclusions == [("gpufleet", "failure"), ("gpufleet", "success")]
    assert len(list(folder.glob("home/case/**/*.npy"))) == 3
    assert reader.hub.github.faults == []
