"""Plays an agent over HTTP, holding every exchange to the OpenAPI document."""

import secrets

from tests.support.schemas import validate_exchange

PROTOCOL = 7
PASSED = {"status": "passed", "cases": 1}


def call(cluster, method, route, body=None, token=None, query="", **values):
    status, reply = cluster.request(method, route.format(**values) + query, body, token)
    validate_exchange(method, route, body, status, reply)
    return status, reply


class PlayedAgent:
    def __init__(self, cluster, name, token=None, arch="sm_90", slots=1, count=1, **device):
        self.cluster, self.token, self.session = cluster, token, secrets.token_hex(16)
        api = "hip" if arch.startswith("gfx") else "cuda"
        devices = [{"id": f"{api}:{number}", "arch": arch, "slots": slots, **device} for number in range(count)]
        self.enrolment = {"protocol": PROTOCOL, "session": self.session, "agent": {"name": name, "devices": devices}}
        self.enrolled = self.post("enrol", **self.enrolment)

    def post(self, route, **body):
        return call(self.cluster, "POST", f"/agent/{route}", {"session": self.session, **body}, self.token)

    def sync(self, held=()):
        return self.post("sync", held=list(held))[1]

    def report(self, shard, **news):
        return self.post(
            "reports", reports=[{"token": shard["token"], "attempt": shard["cells"][0]["attempt"], **news}]
        )

    def finish(self, shard, result_of=lambda cell: PASSED):
        news = [{"token": shard["token"], "attempt": c["attempt"], "result": result_of(c)} for c in shard["cells"]]
        assert self.post("reports", reports=news)[0] == 200

    def work(self, result_of=lambda cell: PASSED):
        """Reports on all that one sync grants, and returns those shards."""
        shards = self.sync()["granted"]
        for shard in shards:
            self.finish(shard, result_of)
        return shards
