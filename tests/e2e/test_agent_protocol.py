"""What a real coordinator asks of an agent only after long waits or bad luck, so the test plays the coordinator.

Its shards name ops that they lack, which gives each cell a result at once.
"""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.programs import BIN, PATIENCE, Daemon, clean_environment, wait_for


class PlayedCoordinator(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.shards, self.batches = [], []
        self.status_for = lambda reports: 200
        self.sync_status = 200

    def grant(self, count, seconds=600, **cell):
        cells = [{"attempt": attempt, "op": "absent", **cell} for attempt in range(count)]
        self.shards.append({"token": "t", "run": 1, "device": "cpu", "cells": cells, "seconds": seconds})

    def await_ends(self, count):
        def ends():
            return [report for batch in self.batches for report in batch if report["result"] or report["handed_back"]]

        wait_for(lambda: len(ends()) >= count, "every cell to end")
        return ends()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, granted = 200, []
        if self.path.endswith("/sync"):
            time.sleep(0.05)
            status = self.server.sync_status
            granted = [self.server.shards.pop()] if self.server.shards else []
        elif self.path.endswith("/reports") and (status := self.server.status_for(request["reports"])) == 200:
            self.server.batches.append(request["reports"])
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps({"granted": granted, "lease_seconds": 60, "error": "the cause"}).encode())


@pytest.fixture
def coordinator(tmp_path):
    with PlayedCoordinator() as played:
        threading.Thread(target=played.serve_forever, args=[0.05]).start()
        environment = clean_environment(tmp_path, FLEET_URL=f"http://127.0.0.1:{played.server_port}", FLEET_TOKEN="t")
        played.agent = Daemon([BIN / "fleet-agent", "--device", "cpu"], environment, tmp_path / "agent.log")
        yield played
        played.agent.stop()
        played.shutdown()


def test_a_shard_that_has_had_its_time_hands_back_all_but_its_first_cell(coordinator):
    coordinator.grant(3, seconds=1e-9)
    ends = [(bool(end["result"]), end["handed_back"]) for end in coordinator.await_ends(3)]
    assert ends == [(True, ""), *[(False, "its shard has had its 1e-09 s")] * 2]


def test_a_cell_that_was_lost_before_waits_until_its_start_is_on_record(coordinator):
    tries = []

    def fail_twice(_):
        tries.append(coordinator.agent.log.read_text())
        return 503 if len(tries) <= 2 else 200

    coordinator.status_for = fail_twice
    coordinator.grant(1, was_lost=True)
    coordinator.await_ends(1)
    assert ["absent float32" in log for log in tries] == [False, False, False, True]


def test_an_agent_whose_sync_is_refused_ends_with_the_cause(coordinator):
    coordinator.sync_status = 400
    assert coordinator.agent.process.wait(PATIENCE) == 1
    assert coordinator.agent.log.read_text().endswith("error: the cause\n")


def test_results_wait_out_an_outage_and_then_go_in_large_batches(coordinator):
    coordinator.status_for = lambda _: 200 if coordinator.agent.log.read_text().count("absent float32") == 400 else 503
    coordinator.grant(400)
    assert [end["attempt"] for end in coordinator.await_ends(400)] == list(range(400))
    assert max(map(len, coordinator.batches)) == 256


def test_a_result_that_is_refused_costs_no_other(coordinator):
    def is_unwelcome(report):
        return report["attempt"] == 5 and report["result"] and "refused" not in report["result"]["reason"]

    coordinator.status_for = lambda reports: 400 if any(map(is_unwelcome, reports)) else 200
    coordinator.grant(9)
    assert [end["attempt"] for end in coordinator.await_ends(9) if "refused" in end["result"]["reason"]] == [5]
