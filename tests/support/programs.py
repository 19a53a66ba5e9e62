"""Runs the real programs, for tests and benchmarks."""

import hashlib
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import textwrap
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("FLEET_BIN", REPOSITORY / "build/bin"))
PATIENCE = 240
JOBS_PYTHON = os.environ.get("FLEET_TEST_JOBS_PYTHON", sys.executable)


def clean_environment(home, **more):
    """Nothing of the developer's own fleet leaks in."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("FLEET_", "GPUEMU_", "GITHUB_"))}
    kept.pop("PYTHONPATH", None)
    kept["FLEET_ALLOW_UNCONFINED"] = "1"  # Most tests can run on a host that forbids the sandbox.
    return {**kept, "FLEET_HOME": str(home), "FLEET_PYTHON": JOBS_PYTHON, **more}


def scope_of(project="unnamed"):
    """Where in an agent's state that project's files lie."""
    return "projects/" + hashlib.sha256(project.encode()).hexdigest()[:20]


def lasting_folder(home, project="unnamed"):
    """What all of that project's jobs see as ~/.nv, given the agent's FLEET_HOME. It is made if no job has run yet."""
    folder = home / "agent" / scope_of(project) / "box/home/.nv"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def wait_for(condition, what, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def write_files(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
    return folder


def processes_under(home):
    """The command lines of live processes whose environment or folder names `home`."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            places = (entry / "environ").read_bytes() + os.fsencode(os.readlink(entry / "cwd"))
            if os.fsencode(home) in places:
                found.append((entry / "cmdline").read_bytes().replace(b"\0", b" ").decode(errors="replace"))
        except OSError:
            continue
    return found


def fetch(url, method="GET", data=None, headers=None):
    """Returns the status, the headers, and the content, decoded if it is JSON."""
    call = urllib.request.Request(url, data, headers or {}, method=method)
    try:
        reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(call, timeout=PATIENCE)
    except urllib.error.HTTPError as refusal:
        reply = refusal
    with reply:
        content = reply.read()
        is_json = reply.headers["Content-Type"] == "application/json"
        return reply.status, reply.headers, json.loads(content) if is_json else content


class Outcome:
    def __init__(self, code, out, err):
        self.code, self.out, self.err = code, out, err

    def __repr__(self):
        return f"exit code {self.code}\n{self.out}\n{self.err}"

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def statuses(self):
        return {cell["op"]: cell["status"] for cell in self.json["cells"]}

    def tests(self, op=None):
        """A suite's, by the last part of their names."""
        return {test["name"].rpartition("::")[2]: test for test in self.cell(op)["tests"]}

    def test_statuses(self, op=None):
        return {name: test["status"] for name, test in self.tests(op).items()}

    def cell(self, op=None, **more):
        wanted = {"op": op, **more} if op else more
        (found,) = [cell for cell in self.json["cells"] if wanted.items() <= cell.items()]
        return found


class Fleetctl:
    def __init__(self, environment):
        self.environment = environment

    def start(self, *arguments, cwd="/", env=None, **streams):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
        command = [BIN / "fleetctl", *map(str, arguments)]
        return subprocess.Popen(command, env={**self.environment, **(env or {})}, cwd=cwd, text=True, **streams)

    @staticmethod
    def finish(process, patience=PATIENCE):
        try:
            out, err = process.communicate(timeout=patience)
        finally:
            process.kill()
        if "PYTEST_CURRENT_TEST" in os.environ:  # It cuts an assertion's message short, but shows all of this.
            print(err or "", end="", file=sys.stderr)
        return Outcome(process.returncode, out, err)

    def __call__(self, *arguments, **options):
        return self.finish(self.start(*arguments, **options))


class Daemon:
    def __init__(self, command, environment, log, **options):
        self.log = log
        with log.open("a") as output:
            self.process = subprocess.Popen(command, env=environment, stdout=output, stderr=output, **options)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.send_signal(signal.SIGCONT)
        return self.process.wait(PATIENCE)


class Cluster:
    """A coordinator on loopback with its own Postgres, and agents, each with its own state."""

    def __init__(self, folder, *coordinator_arguments):
        self.folder = folder
        self.token = secrets.token_hex(16)
        self.environment = clean_environment(folder / "coordinator")
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.fleetctl = Fleetctl(clean_environment(folder / "client", FLEET_URL=self.url, FLEET_TOKEN=self.token))
        self._arguments = coordinator_arguments
        self._agents = []
        self.start_coordinator()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop_agents()
        self.coordinator.stop()
        self._listener.close()

    def start_coordinator(self):
        descriptor = self._listener.fileno()
        command = [BIN / "fleet-coordinator", f"--listen-fd={descriptor}", *self._arguments]
        environment = {**self.environment, "FLEET_ADMIN_TOKEN": self.token}
        log = self.folder / f"coordinator-{time.monotonic_ns()}.log"
        self.coordinator = Daemon(command, environment, log, pass_fds=[descriptor])
        wait_for(lambda: self.coordinator.process.poll() is not None or "listening" in log.read_text(), "start-up")
        assert self.coordinator.process.poll() is None, log.read_text()

    def admin(self, *arguments):
        done = subprocess.run([BIN / "fleet-coordinator", *arguments], env=self.environment, capture_output=True)
        return Outcome(done.returncode, done.stdout.decode(), done.stderr.decode())

    def start_agent(self, name, *arguments, config="", env=None):
        home = write_files(self.folder / f"agent-{name}", {"agent.toml": config})
        environment = clean_environment(home, **{"FLEET_URL": self.url, "FLEET_TOKEN": self.token, **(env or {})})
        agent = Daemon([BIN / "fleet-agent", "--name", name, *arguments], environment, home / "agent.log")
        agent.home = home
        agent.lasting = lasting_folder(home)
        self._agents.append(agent)
        wait_for(lambda: agent.process.poll() is not None or self.is_connected(name), f"{name} to enrol")
        assert agent.process.poll() is None, agent.log.read_text()
        return agent

    def stop_agents(self):
        while self._agents:
            self._agents.pop().stop()

    def reset(self):
        for run in self.get("/runs")["runs"]:
            self.request("POST", f"/runs/{run['id']}/cancel")
        self.stop_agents()
        for agent in self.get("/agents")["agents"]:
            path = f"/agents/{urllib.parse.quote(agent['name'], safe='')}?pool={agent['pool']}"
            wait_for(lambda path=path: self.request("DELETE", path)[0] != 409, "an agent's lease to end")
        for home in self.folder.glob("agent-*"):
            shutil.rmtree(home)

    def is_connected(self, name):
        return any(agent["name"] == name and agent["connected"] for agent in self.get("/agents")["agents"])

    def request(self, method, path, body=None, token=None):
        """Returns the status and the reply. An empty token sends none."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {} if token == "" else {"Authorization": f"Bearer {token or self.token}"}
        status, _, content = fetch(f"{self.url}/api/v1{path}", method, data, headers)
        return status, content

    def get(self, path):
        status, reply = self.request("GET", path)
        assert status == 200, reply
        return reply

    def submit(self, project, *arguments):
        outcome = self.fleetctl("submit", project, "--detach", "--json", *arguments)
        assert outcome.code == 0, outcome
        return outcome.json["id"]

    def await_run(self, run):
        return self.fleetctl("status", run, "--follow", "--json")

    def attempts(self, run):
        return self.fleetctl("logs", run, "--json").json["attempts"]
