"""What must hold whatever has happened. Each function returns the breaches that it finds, as sentences."""

import os
import threading
import time

from tests.chaos.fleet import SLOTS
from tests.chaos.machines import live_hosts, live_processes
from tests.chaos.workload import describe
from tests.support.programs import wait_for

# The most rows of `spans` that are open at once, for each holder that has more than it may.
OVERLAPS = """
    SELECT holder, max(open), allowed FROM (
      SELECT holder, allowed, sum(step) OVER (PARTITION BY holder ORDER BY time, step ROWS UNBOUNDED PRECEDING) AS open
      FROM ({spans}) AS spans (holder, allowed, opened, closed),
      LATERAL (VALUES (opened, 1), (coalesce(closed, 'infinity'), -1)) AS steps (time, step)
      WHERE opened IS NOT NULL AND allowed IS NOT NULL) AS counted
    GROUP BY holder, allowed HAVING max(open) > allowed
"""
HOLDERS = ["'run ' || run, parallel_jobs", f"whereabouts ->> 'agent', CASE WHEN device = 'cpu' THEN {SLOTS} END"]
SPANS = {
    "shards": "granted_at, closed_at FROM shards JOIN runs ON runs.id = run",
    "attempts": "attempts.started_at, attempts.finished_at"
    " FROM attempts JOIN shards ON shards.id = shard JOIN runs ON runs.id = run",
}


class Witness:
    """Keeps each result as the API first showed it, and watches for another story."""

    def __init__(self, fleet):
        self._fleet = fleet
        self._results = {}
        self._revisions = {}
        self._breaches = []
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def _watch(self):
        finished = set()
        while not self._done.wait(0.1):
            for listed in (self._fleet.request("GET", "/runs?limit=8") or {"runs": []})["runs"]:
                run = listed["id"]
                path = f"/runs/{run}?after={self._revisions.get(run, 0)}"
                if run not in finished and (report := self._fleet.request("GET", path)):
                    self.note(report)
                    if report["status"] not in ("queued", "running"):
                        finished.add(run)

    def note(self, report):
        self._revisions[report["id"]] = report["revision"]
        for cell in report["cells"]:
            key = report["id"], cell["op"], cell["dtype"]
            if key not in self._results and cell["status"] in ("queued", "running"):
                continue
            for test in cell["tests"]:
                test.pop("reproduce", None)  # Only fleetctl adds it.
            if (first := self._results.setdefault(key, cell)) != cell:
                self._breaches.append(f"the result of {key} changed from {first} to {cell}")

    def stop(self):
        self._done.set()
        self._thread.join()

    def breaches(self, printed, stored):
        self.stop()
        for report in printed + stored:
            self.note(report)
        present = {(report["id"], cell["op"], cell["dtype"]) for report in stored for cell in report["cells"]}
        return self._breaches + [f"the result of {key} vanished" for key in self._results.keys() - present]


def wrong_results(run, report):
    found = {(cell["op"], cell["dtype"]): describe(cell) for cell in report["cells"]}
    return [
        f"{run.name} {key}: {found.get(key)}, where it should have {run.expected.get(key)}"
        for key in sorted(found.keys() | run.expected.keys())
        if found.get(key) != run.expected.get(key)
    ]


def miscounts(database, runs):
    cells = database.query("""
        SELECT cells.id, count(*) FILTER (WHERE outcome = 'reported'), count(*) FILTER (WHERE outcome = 'open')
        FROM cells LEFT JOIN attempts ON cell = cells.id WHERE status <> 'cancelled' GROUP BY cells.id""")
    made = dict(database.query("SELECT project, count(*) FROM runs GROUP BY project"))
    return [
        *(f"cell {id} has {done} results, {held} open attempts" for id, done, held in cells if (done, held) != (1, 0)),
        *(f"{run.name} has more runs than submissions" for run in runs if made[run.name] > run.submissions),
        *(f"shard {id} is still open" for (id,) in database.query("SELECT id FROM shards WHERE closed_at IS NULL")),
    ]


def exceeded_limits(database):
    return [
        f"{name} had {most} {what} at once, and may have {allowed}"
        for holder in HOLDERS
        for what, spans in SPANS.items()
        for name, most, allowed in database.query(OVERLAPS.format(spans=f"SELECT {holder}, {spans}"))
    ]


def broken_stages(database):
    shared = database.query("""
        SELECT team.id, other.id FROM shards AS team JOIN shards AS other USING (agent)
        WHERE team.companions <> '{}' AND other.id <> team.id
          AND (team.companions || team.device) && (other.companions || other.device)
          AND tstzrange(team.granted_at, team.closed_at) && tstzrange(other.granted_at, other.closed_at)""")
    early = database.query("""
        SELECT needy.op, needed.op FROM cells AS needy JOIN queues ON (queues.run, number) = (needy.run, needy.queue)
        JOIN cells AS needed ON needed.run = needy.run AND demand -> 'needs' ? needed.op
        JOIN attempts AS own ON own.cell = needy.id JOIN shards ON shards.id = own.shard
        JOIN attempts AS other ON other.cell = needed.id AND other.outcome = 'reported'
        WHERE granted_at < other.finished_at""")
    return [f"shard {team} shared one of its GPUs with {other}" for team, other in shared] + [
        f"{needy} began before {needed} had ended" for needy, needed in early
    ]


def quarantines(database):
    rows = database.query("SELECT card ->> 'agent', evidence FROM quarantines")
    return [f"{agent} was quarantined: {evidence}" for agent, evidence in rows]


def audit(fleet, runs, witness):
    """Everything that can be checked while the fleet is up, once its runs are over."""
    wait_for(fleet.is_whole, "every agent to be back")
    # A submission whose answer never came may have made a run all the same.
    wait_for(lambda: fleet.database.try_query("SELECT 1 FROM runs WHERE finished_at IS NULL") == [], "every run to end")
    printed = [run.report() for run in runs]
    stored = [wait_for(lambda each=each: fleet.request("GET", f"/runs/{each['id']}"), "a report") for each in printed]
    return [
        *(breach for run, report in zip(runs, stored) for breach in wrong_results(run, report)),
        *witness.breaches(printed, stored),
        *miscounts(fleet.database, runs),
        *exceeded_limits(fleet.database),
        *broken_stages(fleet.database),
        *quarantines(fleet.database),
    ]


def leftovers(fleet, patience=30):
    """Once the fleet has been stopped. Postgres is not judged: it ends by itself when its disk is full."""
    deadline = time.monotonic() + patience
    while True:
        left = [f"left running: {line}" for pid, (_, line) in live_processes().items() if pid not in (1, os.getpid())]
        left += [f"the namespace of {name} is left" for name in live_hosts()]
        if not left or time.monotonic() > deadline:
            return left + [each for service in (*fleet.coordinators, *fleet.agents) for each in service.surprises]
        time.sleep(0.1)
