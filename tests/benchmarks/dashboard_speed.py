"""Routes and the run page over a million stored cells, beside /version and a run of 200 cells."""

import json
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.support.admin import connect
from tests.support.configs import op
from tests.support.programs import Cluster, write_files
from tests.web.browser import run_in_browser
from tests.web.sample_fleet import WRONG

ARCHS = ["sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120", "gfx90a", "gfx942", "pvc", "b580"]
# Of each project: its ops, which have 40 cells each, and its runs.
PROJECTS = {"small": (5, 2500), "large": (500, 25)}
ROUNDS = 15
FILL = """
UPDATE cells SET status = CASE WHEN id %% 97 = 0 THEN 'failed' ELSE 'passed' END, ran_on = '{"product": "A card"}',
  result = CASE WHEN id %% 97 = 0 THEN %(wrong)s::jsonb ELSE result || '{"status": "passed", "reason": ""}' END
WHERE run = %(first)s;
UPDATE runs SET tally = tally_of(id), op_statuses = op_statuses_of(id) WHERE id = %(first)s;
INSERT INTO runs (project, version, submitted_by, pool, snapshot, trusted, settings, notices, run_timeout, status,
                  revision, source, history_branch, created_at, finished_at, tally, op_statuses)
SELECT project, version, submitted_by, pool, snapshot, trusted, settings, notices, run_timeout, 'failed', revision,
       jsonb_build_object('commit', md5(n::text), 'branch', 'main', 'committed_at', n, 'repository', 'a/' || project),
       'main', now() - (%(runs)s - n) * interval '5 minutes', now(), tally, op_statuses
FROM runs, generate_series(1, %(runs)s) AS n WHERE id = %(first)s;
INSERT INTO run_ops SELECT id, name, spec FROM runs, run_ops WHERE run = %(first)s AND id > run;
INSERT INTO queues (run, number, demand, served_at)
SELECT id, number, demand, created_at FROM runs, queues WHERE run = %(first)s AND id > run;
INSERT INTO cells (run, queue, op, dtype, arch, optional, status, result, ran_on, estimate, revision)
SELECT runs.id, queue, op, dtype, arch, optional, cells.status, result, ran_on, estimate, cells.revision
FROM runs, cells WHERE run = %(first)s AND runs.id > run ORDER BY runs.id, cells.id;
INSERT INTO timings (cell, side, name, median, facts, samples)
SELECT id, 'head', 'n=8', 100 + random() + (run %% 1000 > 480)::int * 8,
       jsonb_build_object('platform', jsonb_build_object('product', arch, 'driver', '1')), '{}'
FROM cells WHERE run > %(first)s AND dtype = 'float16';
SELECT file_timings(min(id), max(id)) FROM cells WHERE run > %(first)s;
SELECT max(id) FROM runs
"""


def fill(cluster, name):
    """Plans one run, and has Postgres copy it. Returns the last copy's id."""
    ops, runs = PROJECTS[name]
    config = (
        f'[project]\nname = "{name}"\n[matrix]\narchs = {ARCHS}\n[validation]\ndtypes = ["f32", "f16", "i8", "i32"]\n'
    )
    first = cluster.submit(
        write_files(cluster.folder / name, {"fleet.toml": config + "".join(op(f"op{i}") for i in range(ops))})
    )
    cluster.request("POST", f"/runs/{first}/cancel")
    database = connect(cluster)
    database.execute(FILL, {"first": first, "runs": runs, "wrong": json.dumps(WRONG)})
    return database.fetchone()[0]


def time_route(cluster, route):
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        cluster.get(route)
        times.append(1000 * (time.perf_counter() - start))
    print(f"{statistics.median(times):6.1f} ms (at most {max(times):6.1f})  {route}")
    return statistics.median(times)


def main():
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        latest = {name: fill(cluster, name) for name in PROJECTS}
        database = connect(cluster)
        database.execute("VACUUM ANALYZE")
        database.execute("SELECT count(*) FROM cells")
        print(database.fetchone()[0], "cells")
        routes = [
            "/version",
            "/runs?limit=31",
            "/runs?repository=a/small&status=failed",
            "/runs?pull=7",
            "/projects",
            "/usage",
        ]
        for name, run in latest.items():
            cell = cluster.get(f"/runs/{run}/matrix")["cells"][0]["id"]
            place = f"project={name}&repository=a/{name}&branch=main"
            routes += [
                f"/grid?{place}",
                f"/benchmarks?{place}",
                f"/history?{place}&op=op1&dtype=f16",
                f"/runs/{run}/cells/{cell}",
            ]
        slowest = max(time_route(cluster, route) for route in routes)
        printed = run_in_browser("speed", cluster, runs=",".join(map(str, latest.values())))
    pages = {
        name: [float(each) for each in re.findall(rf"run {run} took ([\d.]+)", printed)] for name, run in latest.items()
    }
    for name, times in pages.items():
        print(
            f"{statistics.median(times):6.0f} ms (at most {max(times):6.0f}) a page of {40 * PROJECTS[name][0]} cells"
        )
    return 0 if slowest <= 100 and statistics.median(pages["large"]) <= 1000 else 1


if __name__ == "__main__":
    sys.exit(main())
