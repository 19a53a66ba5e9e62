"""The coordinator over HTTP. Here the test plays the agent, so every exchange can be held to the OpenAPI document."""

import hashlib
import re
import signal
import socket

import pytest

from tests.support.admin import connect, new_database, new_token
from tests.support.configs import DOUBLE, op
from tests.support.played_agent import PASSED, PROTOCOL, call
from tests.support.programs import BIN, Daemon, wait_for
from tests.support.schemas import OPENAPI


@pytest.fixture
def one_op(project):
    return project({"fleet.toml": op("double"), "ops.py": DOUBLE})


def test_a_run_from_upload_to_rerun(cluster, play):
    content = op("double").encode()
    manifest = {"files": [{"path": "fleet.toml", "digest": hashlib.sha256(content).hexdigest(), "size": len(content)}]}
    assert len(call(cluster, "POST", "/snapshots", manifest)[1]["missing"]) == 1
    assert call(cluster, "POST", "/blobs", b"%d\n%s" % (len(content), content))[1] == {"stored": 1}
    snapshot = call(cluster, "POST", "/snapshots", manifest)[1]["id"]
    assert [call(cluster, "GET", "/snapshots/{id}/receipt", id=each)[0] for each in (snapshot, "0" * 64)] == [200, 404]
    agent = play("gpu", token=new_token(cluster, "agent"))
    assert call(cluster, "GET", "/snapshots/{id}", token=agent.token, id=snapshot)[0] == 403

    request = {"snapshot": snapshot, "config": "fleet.toml", "placement": {"idempotency_key": "once"}}
    run, repeated = (call(cluster, "POST", "/runs", request)[1]["id"] for _ in range(2))
    assert run == repeated
    (shard,) = agent.sync()["granted"]
    assert agent.sync()["granted"] == [shard], "a reply that was lost is said again"
    assert call(cluster, "GET", "/snapshots/{id}", token=agent.token, id=snapshot)[0] == 200
    files = call(cluster, "POST", "/snapshots/{id}/files", {"paths": ["fleet.toml"]}, agent.token, id=snapshot)
    assert files[1].endswith(content)

    for offset, text in [(0, "ab"), (2, "c"), (0, "ab")]:
        agent.report(shard, log_offset=offset, log=text)
    before = call(cluster, "GET", "/runs/{id}", id=run)[1]
    assert call(cluster, "GET", "/runs/{id}", query=f"?after={before['revision']}&wait=1", id=run)[1]["cells"] == []
    assert agent.report(shard, result={"status": "failed", "reason": "'; DROP TABLE cells; --"})[1] == {"ignored": 0}
    assert agent.sync([shard["token"]])["revoked"] == [shard["token"]]
    assert call(cluster, "GET", "/runs/{id}/logs", id=run)[1]["attempts"][0]["log"] == "abc"
    finished = call(cluster, "POST", "/runs/{id}/cancel", id=run)[1]
    assert (finished["status"], finished["cells"][0]["reason"]) == ("failed", "'; DROP TABLE cells; --")
    assert call(cluster, "POST", "/runs/{id}/rerun", {}, id=run)[1]["cells"][0]["status"] == "queued"
    assert call(cluster, "GET", "/runs", query="?limit=1")[1]["runs"][0]["rerun_of"] == run
    assert call(cluster, "GET", "/agents")[1]["agents"][0]["connected"]


def test_only_the_holder_of_an_open_attempt_can_settle_it_and_only_once(cluster, play, one_op):
    first = play("first")
    run = cluster.submit(one_op)
    (old,) = first.sync()["granted"]
    second = play("second")
    assert second.report(old, result=PASSED)[1] == {"ignored": 1}
    assert first.report({**old, "token": "guessed"}, result=PASSED)[1] == {"ignored": 1}

    first.report(old, result={"status": "error", "reason": "ECC"}, machine_fault=True)
    assert first.sync()["granted"] == [], "another machine is there to try it"
    (new,) = second.sync()["granted"]
    assert first.report(old, result=PASSED)[1] == {"ignored": 1}
    assert second.report(new, result={"status": "failed"})[1] == {"ignored": 0}
    assert second.report(new, result=PASSED)[1] == {"ignored": 1}
    assert cluster.await_run(run).cell()["status"] == "failed"


def test_a_pass_needs_a_case_and_xfailed_counts_as_one(cluster, play, one_op):
    agent = play("gpu")
    run = cluster.submit(one_op)
    (shard,) = agent.sync()["granted"]
    assert agent.report(shard, result={"status": "passed"}) == (
        400,
        {"error": "a cell in which no case ran cannot pass"},
    )
    agent.report(shard, result={"status": "xfailed", "cases": 1})
    outcome = cluster.await_run(run)
    assert (outcome.code, outcome.statuses) == (0, {"double": "xfailed"})


def test_the_default_matrix_keeps_an_arch_until_its_agent_is_forgotten(cluster, play, one_op):
    play("hopper")
    play("turing", arch="sm_75").post("leave")

    def archs():
        return [cell["arch"] for cell in cluster.get(f"/runs/{cluster.submit(one_op)}")["cells"]]

    assert archs() == ["sm_75", "sm_90"]
    assert "is connected" in cluster.fleetctl("agents", "--forget", "hopper").err
    assert call(cluster, "DELETE", "/agents/{name}", name="turing")[0] == 200
    assert archs() == ["sm_90"]


def test_enrolment_refuses_another_protocol_and_a_name_in_use(play):
    agent = play("gpu")
    assert agent.post("enrol", **agent.enrolment)[0] == 200
    for protocol, older in ((PROTOCOL - 1, "fleet-agent"), (PROTOCOL + 1, "fleet-coordinator")):
        cause = f"the agent speaks protocol {protocol}, and this coordinator speaks {PROTOCOL}; upgrade {older}"
        assert agent.post("enrol", protocol=protocol, agent="of another form") == (400, {"error": cause})
    twin = play("gpu")
    assert twin.enrolled[0] == 409
    assert twin.post("sync")[0] == 410


def test_a_coordinator_that_starts_takes_work_from_older_agents_and_leaves_newer_ones_alone(cluster, play, one_op):
    agents, runs = {}, {}
    for step in (-1, 1):
        agents[step], runs[step] = play(f"at {step}"), cluster.submit(one_op)
        agents[step].report(agents[step].sync()["granted"][0])
    cluster.coordinator.stop(signal.SIGKILL)
    for step in agents:
        connect(cluster).execute(
            "UPDATE agents SET profile = jsonb_set(profile, '{protocol}', to_jsonb(%s)),"
            " lease_until = now() + interval '1 hour' WHERE name = %s",
            [PROTOCOL + step, f"at {step}"],
        )
    cluster.start_coordinator()
    assert [cluster.attempts(run)[0]["outcome"] for run in runs.values()] == ["released", "open"]
    assert [agent.post("sync")[0] for agent in agents.values()] == [400, 503]


def test_every_route_holds_its_role(cluster):
    tokens = {role: new_token(cluster, role) for role in ("reader", "submitter", "agent", "admin")}
    allowed = {"reader": {"reader", "submitter"}, "submitter": {"submitter"}, "agent": {"agent"}, "admin": set()}
    values = {"id": 99999, "name": "x", "artifact": 1, "cell": 1, "attempt": 1}
    for route, item in OPENAPI["paths"].items():
        for method in item.keys() - {"parameters"} if "servers" not in item else []:
            needed = item[method].get("x-role")
            for role, token in {**tokens, "nobody": "", "stranger": "fleet_unknown"}.items():
                status, reply = call(cluster, method.upper(), route, token=token, **values)
                refused = status == 401 or (status == 403 and "needs the role" in reply["error"])
                assert refused == (needed is not None and role not in allowed[needed] | {"admin"}), (route, role)


def test_tokens_are_stored_hashed_and_can_be_revoked(cluster):
    token = cluster.admin("token", "create", "alice's; ci", "--role", "Reader").out.strip()
    assert cluster.request("GET", "/whoami", token=token)[1] == {"name": "alice's; ci", "role": "reader"}
    cursor = connect(cluster)
    cursor.execute("SELECT tokens::text FROM tokens")
    stored = str(cursor.fetchall())
    assert token not in stored
    assert hashlib.sha256(token.encode()).hexdigest() in stored
    assert cluster.admin("token", "create", "alice's; ci", "--role", "admin").code == 2
    assert cluster.admin("token", "revoke", "alice's; ci").code == 0
    assert cluster.request("GET", "/whoami", token=token)[0] == 401


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("POST", "/runs", b"{", 400, "invalid JSON"),
        ("POST", "/runs", b"[" * 5000, 400, "nested"),
        ("POST", "/runs", {"overrides": 3}, 400, "overrides:"),
        ("POST", "/runs", {"snapshot": "a\0b"}, 400, "cannot be stored"),
        ("POST", "/runs", {"snapshot": "none"}, 404, "no snapshot 'none'"),
        ("POST", "/runs", b" " * (2 << 20), 413, "bytes at most"),
        ("POST", "/snapshots", {"files": [{"path": "../x", "digest": "0" * 64}]}, 400, "not a plain relative path"),
        ("POST", "/blobs", b"9\nshort", 400, "cut short"),
        ("GET", "/runs/abc", None, 400, "whole number"),
        ("GET", "/runs/1?wait=-1", None, 400, "'wait' must be"),
        ("GET", "/agents?pool=%ff", None, 400, "cannot be stored"),
        ("GET", "/agents?pool=%z", None, 400, "two hex digits"),
        ("GET", "/history", None, 400, "'project' is needed"),
        ("GET", "/runs/1/timings?side=hed", None, 400, "did you mean 'head'"),
        ("POST", "/baselines", {"name": "a\nb", "run": 1}, 400, "a baseline's name"),
        ("GET", "/nowhere", None, 404, "no such route"),
        ("DELETE", "/runs", None, 405, "POST or GET"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_gets_its_cause(cluster, method, path, body, status, cause):
    got, reply = cluster.request(method, path, body)
    assert (got, cause in reply["error"]) == (status, True), reply


def test_a_stalled_client_holds_up_nobody_and_garbage_is_refused(cluster):
    address = ("127.0.0.1", int(cluster.url.rpartition(":")[2]))
    stalled = [socket.create_connection(address) for _ in range(30)]
    for each in stalled:
        each.sendall(b"GET /api/v1/ver")
    assert cluster.get("/version")["agent_protocol"] == PROTOCOL
    stalled[0].sendall(b"\0\r\n\r\n")
    assert stalled[0].recv(100).startswith(b"HTTP/1.1 400")
    for each in stalled:
        each.close()


def test_the_coordinator_reconnects_after_losing_its_connections(cluster):
    connect(cluster).execute(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = 'fleet'"
        " AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
    )
    statuses = []
    wait_for(lambda: statuses.append(cluster.request("GET", "/runs")[0]) or statuses[-1] == 200, "an answer")
    assert set(statuses) <= {200, 503}


def test_a_database_of_ones_own_is_migrated_once_and_served_on_loopback(cluster, tmp_path):
    url = new_database(cluster, "own")
    command = [BIN / "fleet-coordinator", "--database", url, "--listen", "0"]
    twins = [Daemon(command, cluster.environment, tmp_path / f"{i}.log") for i in range(2)]
    try:
        for twin in twins:
            wait_for(
                lambda log=twin.log: re.search(r"listening on http://127\.0\.0\.1:\d+", log.read_text()), "both", 60
            )
    finally:
        assert [twin.stop() for twin in twins] == [0, 0]

    connect(cluster, "own").execute("INSERT INTO migrations (version, name) VALUES (9999, 'from a later version')")
    refused = cluster.admin("--database", url, "migrate")
    assert (refused.code, "schema version 9999" in refused.err) == (2, True)
