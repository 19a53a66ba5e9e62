"""A real fleet, each program on a host of its own: Postgres, coordinators and agents."""

import contextlib
import http.client
import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import threading
from pathlib import Path

import psycopg2

from tests.chaos.machines import Disk, Network, descendants, live_processes, send
from tests.native.targets import THREE_CARDS
from tests.support.programs import BIN, PATIENCE, Daemon, Fleetctl, clean_environment, wait_for, write_files

PORT = 7420
NOBODY = 65534
SLOTS = 2
LEASE_SECONDS = 10


class Service:
    """A program that is started again whenever it ends, as systemd would."""

    POLITE_SIGNAL = signal.SIGTERM

    def __init__(self, host, command, environment, log, disk=None):
        self.name, self.host, self.disk = host.name, host, disk
        self.log, self.surprises = log, []
        self._arguments = [*host.prefix, *command], environment, log
        self._turn = threading.Lock()
        self.start()

    def start(self):
        self.process = Daemon(*self._arguments, cwd="/").process

    def _note(self, surprise):
        self.surprises.append(surprise)

    def revive(self):
        if not self._turn.acquire(blocking=False):
            return
        if self.process.poll() is not None:
            self._note(f"{self.name} ended by itself, with {self.process.returncode}")
            self.start()
        self._turn.release()

    def end(self, how):
        self.process.send_signal(how)
        code = self.process.wait(PATIENCE)
        # A program that has only just started has no handler yet.
        if code not in (0, -how):
            self._note(f"{self.name} answered {how.name} with {code}")

    @contextlib.contextmanager
    def down(self, how):
        with self._turn:
            self.end(how)
            try:
                yield
            finally:
                self.start()

    @contextlib.contextmanager
    def frozen(self):
        with self._turn:
            self.process.send_signal(signal.SIGSTOP)
            try:
                yield
            finally:
                self.process.send_signal(signal.SIGCONT)


class Coordinator(Service):
    def start(self):
        self._logged = self.log.stat().st_size if self.log.exists() else 0
        super().start()

    def _note(self, surprise):
        """It does not start without its database, and leaves the next try to whatever supervises it."""
        if self.process.returncode != 1 or b"listening on" in self.log.read_bytes()[self._logged :]:
            super()._note(surprise)


class Postgres(Service):
    POLITE_SIGNAL = signal.SIGINT

    def __init__(self, host, log):
        # Not in the test's folder, which another account cannot enter.
        disk = Disk(Path(tempfile.mkdtemp(prefix="gpufleet-chaos-")))
        data = disk.folder / "data"
        data.mkdir()
        # Postgres refuses to run as root. A user namespace has no other account, but root may take another number.
        try:
            os.chown(data, NOBODY, NOBODY)
            account = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        except OSError:
            account = ["unshare", f"--map-user={NOBODY}", f"--map-group={NOBODY}"]
        initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or Path(shutil.which("initdb"))
        # With small segments, a full disk soon stops the write-ahead log too.
        options = ["--username=fleet", "--auth=trust", "--encoding=UTF8", "--locale=C", "--wal-segsize=1"]
        subprocess.run([*account, initdb, *options, data], cwd="/", check=True, stdout=subprocess.DEVNULL)
        with (data / "pg_hba.conf").open("a") as rules:
            rules.write("host all all 10.74.0.0/16 trust\n")
        command = [*account, initdb.resolve().with_name("postgres"), "-D", data, "-h", host.address, "-k", ""]
        command += ["-c", "dynamic_shared_memory_type=sysv"]
        self.url = f"postgresql://fleet@{host.address}/postgres"
        super().__init__(host, command, {"PATH": os.environ["PATH"]}, log, disk)

    def end(self, how):
        """SIGKILL takes every process at once, and with them whatever was not yet written."""
        if how == signal.SIGKILL:
            self.process.send_signal(signal.SIGSTOP)
            doomed = descendants(self.process.pid, live_processes())
            send(doomed, how)
            wait_for(lambda: not live_processes().keys() & doomed, "Postgres to die")
        super().end(how)

    def query(self, statement, *values):
        with contextlib.closing(psycopg2.connect(self.url, connect_timeout=5)) as connection, connection:
            cursor = connection.cursor()
            cursor.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else None

    def try_query(self, statement, *values):
        """None while it is down."""
        with contextlib.suppress(psycopg2.OperationalError, psycopg2.InterfaceError):
            return self.query(statement, *values)
        return None


class Fleet:
    def __init__(self, folder, agents, lease_seconds=LEASE_SECONDS, with_gpus=0):
        """So many of the agents have doubles of three GPUs."""
        self.folder, self.lease_seconds, self._with_gpus = folder, lease_seconds, with_gpus
        self.network = Network(folder)
        self._token = secrets.token_hex(16)
        self._favourite = 0
        self.database = Postgres(self.network.add_host("database"), folder / "database.log")
        wait_for(lambda: self.database.try_query("SELECT 1"), "Postgres to start")
        self.coordinators = [self._start_coordinator(f"coordinator-{number}") for number in range(2)]
        wait_for(lambda: self.request("GET", "/agents"), "a coordinator to start")
        self.agents = [self._start_agent(number) for number in range(agents)]
        self.fleetctl = Fleetctl(self._client_environment(folder / "client", 0))
        self._stopping = threading.Event()
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)
        self._supervisor.start()
        wait_for(self.is_whole, "the agents to enrol")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._supervisor.join()
        for service in (*self.agents, *self.coordinators, self.database):
            service.end(service.POLITE_SIGNAL)
            if service.disk:
                service.disk.remove()
        self.network.release()

    def _start_coordinator(self, name):
        host = self.network.add_host(name)
        command = [BIN / "fleet-coordinator", "--database", self.database.url, "--listen", f"{host.address}:{PORT}"]
        command += ["--lease-seconds", str(self.lease_seconds)]
        environment = clean_environment(self.folder / name, FLEET_ADMIN_TOKEN=self._token)
        return Coordinator(host, command, environment, self.folder / f"{name}.log")

    def _start_agent(self, number):
        name = f"agent-{number}"
        disk = Disk(self.folder / name)
        write_files(disk.folder, {"agent.toml": f"cpu_slots = {SLOTS}"})
        command = [BIN / "fleet-agent", "--name", name, "--device", "cpu"]
        environment = self._client_environment(disk.folder, number)
        if number < self._with_gpus:
            command, environment = [*command, "--device", "gpu"], environment | THREE_CARDS
        return Service(self.network.add_host(name), command, environment, self.folder / f"{name}.log", disk)

    def _client_environment(self, home, number):
        urls = [f"http://{each.host.address}:{PORT}" for each in self.coordinators][:: -1 if number % 2 else 1]
        return clean_environment(home, FLEET_URL=",".join(urls), FLEET_TOKEN=self._token, no_proxy="*", NO_PROXY="*")

    def _supervise(self):
        while not self._stopping.wait(0.5):
            for service in (self.database, *self.coordinators, *self.agents):
                service.revive()

    def request(self, method, path):
        """The reply of whichever coordinator gives one; None if neither does."""
        for _ in self.coordinators:
            connection = http.client.HTTPConnection(self.coordinators[self._favourite].host.address, PORT, timeout=2)
            with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException):
                connection.request(method, f"/api/v1{path}", headers={"Authorization": f"Bearer {self._token}"})
                reply = connection.getresponse()
                assert reply.status == 200 or reply.status >= 500, f"{path}: {reply.status} {reply.read()}"
                if reply.status == 200:
                    return json.load(reply)
            self._favourite = (self._favourite + 1) % len(self.coordinators)
        return None

    def is_whole(self):
        listed = self.request("GET", "/agents") or {"agents": []}
        return sum(agent["connected"] and not agent["pause"] for agent in listed["agents"]) == len(self.agents)
