"""Each invariant notices the breach that it is for."""

import signal
import subprocess

from tests.chaos.fleet import Fleet
from tests.chaos.invariants import Witness, audit, leftovers
from tests.chaos.workload import Run
from tests.support.programs import wait_for

FIRST = "WHERE id = (SELECT min(id) FROM cells)"
ALL_AT_ONCE = "UPDATE {} SET {} = now() - interval '1 hour'"
RUN_COLUMNS = """
    project, version, submitted_by, pool, snapshot, trusted, settings, notices, run_timeout, status, finished_at
"""
FORGERIES = [
    (f"UPDATE cells SET result = result || '{{\"seconds\": 9}}' {FIRST}", ["changed from"]),
    (f"UPDATE cells SET result = result || '{{\"cases\": 9}}' {FIRST}", ["passed 9 cases, where"]),
    (f"DELETE FROM cells {FIRST}", ["vanished", "None, where"]),
    ("UPDATE attempts SET outcome = 'lost' WHERE id = (SELECT max(id) FROM attempts)", ["has 0 results"]),
    (
        "DROP INDEX attempts_one_live; INSERT INTO attempts (cell, whole, shard, outcome, finished_at)"
        " SELECT cell, whole, shard, outcome, now() FROM attempts ORDER BY id LIMIT 1",
        ["has 2 results"],
    ),
    (ALL_AT_ONCE.format("shards", "granted_at"), ["shards at once, and may have 1", "shards at once, and may have 2"]),
    (
        ALL_AT_ONCE.format("attempts", "started_at"),
        ["attempts at once, and may have 1", "attempts at once, and may have 2"],
    ),
    ("UPDATE shards SET companions = '{hip:1}'", ["shared one of its GPUs"]),
    ("""UPDATE queues SET demand = demand || '{"needs": ["op0"]}'""", ["began before op0"]),
    (
        f"INSERT INTO runs ({RUN_COLUMNS}) SELECT {RUN_COLUMNS} FROM runs",
        ["more runs than submissions"],
    ),
    (
        "INSERT INTO quarantines (pool, card, card_key, evidence) VALUES ('', '{}', '', 'forged')",
        ["quarantined: forged"],
    ),
]


def test_forged_records_and_leftovers_are_noticed(tmp_path):
    with Fleet(tmp_path, agents=1) as fleet:
        witness = Witness(fleet)
        run = Run("forged", cells=10, pause=0.03, parallel_jobs=1, failing=0).submit(fleet)
        wait_for(run.is_over, "the run to end")
        found = "\n".join(audit(fleet, [run], witness))
        assert not found
        for forgery, phrases in FORGERIES:
            assert not any(phrase in found for phrase in phrases)
            fleet.database.query(forgery)
            found = "\n".join(audit(fleet, [run], witness))
            assert all(phrase in found for phrase in phrases), f"{forgery}\n{found}"

        (agent,) = fleet.agents
        agent.process.send_signal(signal.SIGKILL)
        wait_for(lambda: agent.surprises, "the agent's end to be noticed")
        straggler = subprocess.Popen([*agent.host.prefix, "sleep", "600"])
    found = "\n".join(leftovers(fleet, patience=0))
    for phrase in ("left running: sleep 600", "the namespace of agent-0 is left", "agent-0 ended by itself"):
        assert phrase in found
    straggler.kill()
    straggler.wait()
