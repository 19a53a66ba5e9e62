"""How many cells a coordinator deals and records, how soon, and in how much memory, beside bare SQL."""

import argparse
import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from tests.benchmarks.scale import bare_queue
from tests.support.admin import connect, new_token
from tests.support.configs import DOUBLE, op
from tests.support.programs import REPOSITORY, Cluster, wait_for, write_files

DTYPES = ["float64", "float32", "float16", "int64", "int32", "int16", "int8", "uint32", "uint16", "uint8"]
DEVICE = {"id": "cuda:0", "arch": "sm_90", "family": "hopper", "capabilities": ["fp64"], "slots": 1}
REAL_AGENTS = 2
REAL_CELLS = 2000
LATENCY_ROUNDS = 21
# The target was set against the first. The second is the most cells in a shard.
BATCHES = (8, 512)
TARGET = 0.35
MISCOUNTED = """
    SELECT count(*) FROM (SELECT FROM cells LEFT JOIN attempts ON cell = cells.id WHERE run = %s GROUP BY cells.id
                          HAVING status <> 'passed' OR array_agg(outcome) <> '{reported}') AS wrong
"""
FIRST_START = """
    SELECT extract(epoch FROM min(started_at))::float FROM attempts JOIN shards ON shards.id = shard WHERE run = %s
"""


def cpu_seconds(pid, with_children=False):
    """With children, the living ones count as well as those that have ended."""
    ticks = 0
    for entry in Path("/proc").glob("[0-9]*") if with_children else [Path(f"/proc/{pid}")]:
        with contextlib.suppress(OSError):
            fields = (entry / "stat").read_text().rpartition(")")[2].split()
            if pid in (int(entry.name), int(fields[1])):
                ticks += sum(map(int, fields[11 : 15 if with_children else 13]))
    return ticks / os.sysconf("SC_CLK_TCK")


def machine_cpu_seconds():
    user, nice, system, _, _, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + sum(interrupts)) / os.sysconf("SC_CLK_TCK")


class Bench:
    def __init__(self, cluster):
        self.cluster, self.database = cluster, connect(cluster)
        self.socket_folder = cluster.folder / "coordinator/postgres/cluster"
        self.misses = []

    def value(self, statement, *values):
        self.database.execute(statement, values or None)
        return self.database.fetchone()[0]

    def judge(self, is_met, line):
        print(line + ("" if is_met else "  MISSED"), flush=True)
        self.misses += [] if is_met else [line]

    def prepare(self, name, cells, pool, arch):
        """Uploads a project by running one of its cells, and returns the request for all of them."""
        dtypes = DTYPES[:cells]
        ops = (op(f"op{number}", module="ops:double", dims={"n": [4]}) for number in range(cells // len(dtypes)))
        config = f'project.name = "{name}"\nmatrix.archs = ["{arch}"]\nvalidation.dtypes = {json.dumps(dtypes)}\n'
        project = write_files(self.cluster.folder / name, {"fleet.toml": config + "".join(ops), "ops.py": DOUBLE})
        outcome = self.cluster.fleetctl("submit", project, "--json", "--pool", pool, "--op=op0", "--dtype=float64")
        assert outcome.code == 0, outcome
        return {"snapshot": outcome.json["snapshot"], "config": "fleet.toml", "placement": {"pool": pool}}

    def submit(self, request):
        headers = {"Authorization": f"Bearer {self.cluster.token}"}
        call = urllib.request.Request(f"{self.cluster.url}/api/v1/runs", json.dumps(request).encode(), headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(call) as reply:
            reply.read()
        return self.value("SELECT max(id) FROM runs")

    def await_runs(self):
        """Following their reports would take the cores from what is measured."""
        wait_for(lambda: self.value("SELECT count(*) = count(finished_at) FROM runs"), "the runs to end", patience=900)

    def run(self, request):
        run = self.submit(request)
        self.await_runs()
        return run

    def check(self, run, cells):
        assert self.value("SELECT count(*) FROM cells WHERE run = %s", run) == cells
        assert self.value(MISCOUNTED, run) == 0, "a cell did not pass at its first and only attempt"

    def time_of(self, run, column):
        return self.value(f"SELECT extract(epoch FROM {column})::float FROM runs WHERE id = %s", run)

    def seconds_of(self, *runs):
        """From the first lease to the last verdict."""
        span = "extract(epoch FROM max(finished_at) - min(started_at))::float"
        return self.value(f"SELECT {span} FROM runs WHERE id IN %s", runs)

    def measure_latency(self, what, request, time_of_start):
        """From the start of the submission's transaction, which is on record, and earlier than its commit."""
        times = []
        for _ in range(LATENCY_ROUNDS):
            time.sleep(0.3)
            run = self.run(request)
            times.append(1e3 * (time_of_start(run) - self.time_of(run, "created_at")))
        median = statistics.median(times)
        self.judge(median <= 50, f"submission to {what}: median {median:.1f} ms, worst {max(times):.1f} ms (target 50)")


def measure_real_agents(bench):
    """Returns a result as a real agent sends it."""
    for number in range(REAL_AGENTS):
        bench.cluster.start_agent(f"real-{number}", "--device", "cpu")
    request = bench.prepare("real", REAL_CELLS, "default", "cpu")
    run = bench.run(request)
    bench.check(run, REAL_CELLS)
    rate = REAL_CELLS / bench.seconds_of(run)
    bench.judge(rate >= 100, f"{REAL_AGENTS} real agents, {REAL_CELLS} no-op cells: {rate:.0f} cells/s (target 100)")
    request = bench.prepare("real-one", 1, "default", "cpu")
    bench.measure_latency("a real agent's start on record", request, lambda run: bench.value(FIRST_START, run))
    bench.cluster.stop_agents()
    return bench.value("SELECT result FROM cells WHERE run = %s LIMIT 1", run)


class Simulation:
    def __init__(self, bench, agents, result):
        self._bench = bench
        protocol = re.search(r"kAgentProtocol = (\d+)", (REPOSITORY / "shared/protocol/agent.hpp").read_text())[1]
        settings = {"agents": agents, "pool": "simulated", "device": DEVICE, "result": result}
        settings |= {"port": int(bench.cluster.url.rpartition(":")[2]), "token": new_token(bench.cluster, "agent")}
        command = [sys.executable, Path(__file__).with_name("scale") / "agents.py"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        with self.process.stdin as stdin:
            json.dump({**settings, "protocol": int(protocol)}, stdin)
        assert self.process.stdout.readline() == "ready\n"

    def close(self):
        self.process.kill()
        self.process.wait()

    def time_of_grant(self, run):
        return next(float(line.split()[1]) for line in self.process.stdout if int(line.split()[0]) == run)

    def _cpu_seconds(self):
        postmaster = int((self._bench.socket_folder / "data/postmaster.pid").read_text().split()[0])
        return {
            "machine": machine_cpu_seconds(),
            "coordinator": cpu_seconds(self._bench.cluster.coordinator.process.pid),
            "Postgres": cpu_seconds(postmaster, with_children=True),
            "agents": cpu_seconds(self.process.pid),
        }

    def measure(self, request, cells, durations, copies=1):
        """Returns the cells per second, and the CPU seconds that one costs. As for pgbench, they are queued first."""
        bench = self._bench
        bench.database.execute("UPDATE agents SET draining = true")
        start = time.monotonic()
        runs = [bench.submit(request) for _ in range(copies)]
        submission = time.monotonic() - start
        bench.database.execute("CHECKPOINT")
        before = self._cpu_seconds()
        bench.database.execute("UPDATE agents SET draining = false")
        bench.await_runs()
        spent = {name: seconds - before[name] for name, seconds in self._cpu_seconds().items()}
        for run in runs:
            bench.check(run, cells)

        whole = spent.pop("machine")
        spent["others"] = max(whole - sum(spent.values()), 0)
        rate = copies * cells / bench.seconds_of(*runs)
        cost = (spent["coordinator"] + spent["Postgres"]) / (copies * cells)
        shares = ", ".join(f"{name} {seconds / whole:.0%}" for name, seconds in spent.items())
        print(f"{copies} x {cells} cells, durations {durations}: {rate:.0f} cells/s, {1e6 * cost:.0f} us of CPU each")
        print(f"  {submission:.1f} s to submit; CPU: {shares}", flush=True)
        return rate, cost


def measure_baseline(bench, cells, batch, result):
    rates = [
        bare_queue.cells_per_second(bench.database, bench.socket_folder, cells, batch, clients, result)
        for clients in (2, 8)
    ]
    print(f"pgbench in batches of {batch}: {rates[0]:.0f} cells/s with 2 clients, {rates[1]:.0f} with 8", flush=True)
    return max(rates)


def measure_simulated_agents(bench, agents, cells, result):
    baselines = [measure_baseline(bench, cells, batch, result) for batch in BATCHES]
    with contextlib.closing(Simulation(bench, agents, result)) as simulation:
        request = bench.prepare("one", 1, "simulated", DEVICE["arch"])
        bench.measure_latency(f"a grant, among {agents} idle agents", request, simulation.time_of_grant)
        request = bench.prepare("small", cells // 10, "simulated", DEVICE["arch"])
        simulation.measure(request, cells // 10, "unknown")
        _, short_cost = simulation.measure(request, cells // 10, "known")
        ten_runs, _ = simulation.measure(request, cells // 10, "known", copies=10)
        request = bench.prepare("large", cells, "simulated", DEVICE["arch"])
        simulation.measure(request, cells, "unknown")
        one_run, long_cost = simulation.measure(request, cells, "known")
    for what, rate in (("ten runs", ten_runs), ("one run", one_run)):
        ratios = ", ".join(f"{rate / each:.1%} in batches of {batch}" for batch, each in zip(BATCHES, baselines))
        bench.judge(rate >= TARGET * baselines[0], f"{what} against pgbench: {ratios} (target 35% of the first)")
    growth = long_cost / short_cost
    bench.judge(growth <= 1.25, f"a cell's cost at ten times the queue: {growth:.2f} times (target 1.25)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=1000)
    parser.add_argument("--cells", type=int, default=100_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        bench = Bench(cluster)
        measure_simulated_agents(bench, options.agents, options.cells, measure_real_agents(bench))
        status = Path(f"/proc/{cluster.coordinator.process.pid}/status").read_text()
        megabytes = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6
        bench.judge(megabytes < 300, f"the coordinator's peak memory: {megabytes:.0f} MB (target 300)")
    return 1 if bench.misses else 0


if __name__ == "__main__":
    sys.exit(main())
