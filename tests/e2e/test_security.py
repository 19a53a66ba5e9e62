"""TLS, scopes, invitations, the audit log and limits."""

import hashlib
import socket
import ssl
import subprocess

from tests.support.admin import connect, new_token
from tests.support.configs import CPU_ONLY, DOUBLE, op
from tests.support.played_agent import call
from tests.support.programs import BIN, Cluster, Daemon, clean_environment, fetch, wait_for


def named(project, name):
    return project({"fleet.toml": f'[project]\nname = "{name}"\n' + op("double"), "ops.py": DOUBLE})


def join(cluster, invitation, name, token):
    body = {"invitation": invitation, "name": name, "token_hash": hashlib.sha256(token.encode()).hexdigest()}
    return call(cluster, "POST", "/agent/join", body, token="")


def make_certificate(folder, name):
    files = folder / f"{name}.pem", folder / f"{name}.key"
    subject = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", files[1]]
    subprocess.run(["openssl", "req", "-x509", *key, *subject, "-out", files[0]], check=True, capture_output=True)
    return files


def test_a_machine_joins_over_tls_and_the_certificate_is_renewed_in_place(tmp_path, project):
    (certificate, key), (later, later_key) = (make_certificate(tmp_path, name) for name in ("first", "later"))
    with Cluster(tmp_path, "--tls-cert", certificate, "--tls-key", key) as cluster:
        url = cluster.url.replace("http", "https")
        secure = {"FLEET_URL": url, "FLEET_CA_FILE": str(certificate)}
        assert cluster.request("GET", "/version") == (400, {"error": "this port speaks TLS; use https://"})
        assert "certificate" in cluster.fleetctl("agents", env={**secure, "FLEET_CA_FILE": str(later)}).err

        invitation = cluster.fleetctl("agents", "--invite", env=secure).out.strip()
        machine = clean_environment(tmp_path / "machine")
        joining = [BIN / "fleet-agent", "join", url, invitation, "--name", "new"]
        subprocess.run(joining, env={**machine, "FLEET_CA_FILE": str(certificate)}, check=True)
        agent = Daemon([BIN / "fleet-agent", "--device", "cpu"], machine, tmp_path / "agent.log")
        try:
            folder = project({"fleet.toml": CPU_ONLY + op("double"), "ops.py": DOUBLE})
            outcome = cluster.fleetctl("submit", folder, "--json", env=secure)
        finally:
            agent.stop()
        assert (outcome.code, outcome.cell()["ran_on"]["agent"]) == (0, "new")

        later_key.replace(key)
        later.replace(certificate)
        address = ("127.0.0.1", int(url.rpartition(":")[2]))
        wait_for(lambda: ssl.get_server_certificate(address) == certificate.read_text(), "the new certificate")


def test_tls_settings_that_cannot_work_are_refused(cluster, tmp_path):
    (certificate, _), (_, other_key) = (make_certificate(tmp_path, name) for name in "ab")
    assert "go together" in cluster.admin("--tls-cert", certificate).err
    mismatched = cluster.admin("--listen", "0", "--tls-cert", certificate, "--tls-key", other_key)
    assert (mismatched.code, str(other_key) in mismatched.err) == (2, True), mismatched


def test_an_invitation_admits_one_machine_under_one_name(cluster, play):
    invitation = call(cluster, "POST", "/invitations", {})[1]["invitation"]
    assert join(cluster, invitation, "one", "its token") == (200, {"name": "one", "pool": "default"})
    assert join(cluster, invitation, "one", "its token")[0] == 200, "a reply may be lost"
    assert "has been used" in join(cluster, invitation, "two", "another")[1]["error"]
    assert join(cluster, "invite_guessed", "two", "another")[0] == 401
    assert join(cluster, cluster.admin("invite", "--hours=1e-9").out, "two", "another")[1]["error"].endswith("expired")
    assert join(cluster, cluster.admin("invite").out, "one", "another")[0] == 409

    assert join(cluster, cluster.admin("invite", "--name=one").out, "ignored", "replacement")[1]["name"] == "one"
    assert cluster.request("POST", "/agent/leave", {}, token="its token")[0] == 401
    assert play("other", token="replacement").enrolled == (403, {"error": "this token is only for the agent 'one'"})
    assert "a token of its own" in play("one", token=new_token(cluster, "agent")).enrolled[1]["error"]
    agent = play("one", token="replacement")
    assert [agent.enrolled[0], agent.post("leave")[0], cluster.fleetctl("agents", "--forget", "one").code] == [
        200,
        200,
        0,
    ]
    assert agent.post("enrol", **agent.enrolment)[0] == 401


def test_invitations_are_listed_until_they_are_used_revoked_or_too_old(cluster):
    def listed(*arguments):
        return [each["id"] for each in cluster.fleetctl("invitations", *arguments, "--json").json["invitations"]]

    for left in listed():
        assert cluster.fleetctl("invitations", "revoke", left).code == 0
    assert cluster.fleetctl("invitations").out == "No invitation is open.\n"
    cluster.admin("invite", "--hours=1e-9")
    used, *others = [call(cluster, "POST", "/invitations", {"hours": hours})[1] for hours in (1, 2, 3, 4)]
    others.append(call(cluster, "POST", "/invitations", {"pool": "far", "name": "seven"})[1])
    assert join(cluster, used["invitation"], "user", "the user's token")[0] == 200
    ids = [each["id"] for each in others]
    assert (listed(), listed("list", "--pool=far")) == (ids, ids[-1:])
    document = str(call(cluster, "GET", "/invitations")[1])
    for shown in (document, cluster.fleetctl("invitations").out, cluster.admin("invitations").out):
        assert (ids[-1] in shown, "seven" in shown, "invite_" in shown) == (True, True, False)

    submitter = new_token(cluster, "submitter")
    assert call(cluster, "GET", "/invitations", token=submitter)[0] == 403
    assert call(cluster, "DELETE", "/invitations/{id}", token=submitter, id=ids[0])[0] == 403
    for wrong, status in ((ids[0][:11], 400), ("%25" * 12, 400), ("0" * 12, 404), (used["id"], 409)):
        assert call(cluster, "DELETE", "/invitations/{id}", id=wrong)[0] == status
    refused = cluster.admin("invitations", "revoke", used["id"])
    assert (refused.code, "the agent 'user'" in refused.err) == (2, True), refused

    ways = [(program, key) for program in (cluster.fleetctl, cluster.admin) for key in ("id", "invitation")]
    for number, (program, key) in enumerate(ways):
        assert program("invitations", "revoke", others[number][key]).code == 0
        assert listed() == ids[number + 1 :]
        assert "revoked" in join(cluster, others[number]["invitation"], "late", "a late token")[1]["error"]
    entries = cluster.get("/audit?action=invitation.revoke&limit=4")["entries"]
    assert [each["subject"] for each in entries] == [
        f"far/seven {ids[3]}",
        *(f"default/* {each}" for each in ids[2::-1]),
    ]


def test_a_token_is_confined_to_its_project_and_pool(cluster, play, project):
    play("gpu")
    theirs = cluster.submit(named(project, "theirs"))
    token = new_token(cluster, "submitter", "team", "--project=ours")
    as_team = {"FLEET_TOKEN": token}
    assert "only for the project 'ours'" in cluster.fleetctl("submit", named(project, "theirs"), env=as_team).err
    ours = cluster.fleetctl("submit", named(project, "ours"), "--detach", "--json", env=as_team).json["id"]

    assert [run["id"] for run in cluster.request("GET", "/runs", token=token)[1]["runs"]] == [ours]
    assert [each["name"] for each in cluster.request("GET", "/projects", token=token)[1]["projects"]] == ["ours"]
    for method, path in [("GET", ""), ("GET", "/logs"), ("GET", "/matrix"), ("GET", "/artifacts"), ("POST", "/cancel")]:
        assert [cluster.request(method, f"/runs/{run}{path}", token=token)[0] for run in (ours, theirs)] == [200, 403]
    for path in ("/history?project=theirs", "/runs?project=theirs", "/github/approvals"):
        assert cluster.request("GET", path, token=token)[0] == 403
    cluster.request("POST", f"/runs/{theirs}/cancel")
    assert cluster.request("POST", "/baselines", {"name": "b", "run": theirs}, token)[0] == 403

    in_pool = new_token(cluster, "submitter", None, "--pool=cheap")
    for path, body in [(f"/runs/{theirs}/rerun", {}), (f"/runs/{theirs}/accept", {}), ("/baselines", {"run": theirs})]:
        assert cluster.request("POST", path, body, in_pool)[0] == 403
    assert (
        "only for the pool 'cheap'"
        in play("b", token=new_token(cluster, "agent", None, "--pool=cheap")).enrolled[1]["error"]
    )
    assert cluster.admin("token", "create", "x", "--role=admin", "--project=ours").code == 2
    assert "team (project ours)" in cluster.admin("token", "list").out


def test_a_token_expires(cluster):
    token = new_token(cluster, "reader", "brief", "--days=1")
    assert cluster.request("GET", "/runs", token=token)[0] == 200
    connect(cluster).execute("UPDATE tokens SET expires_at = expires_at - interval '25 hours' WHERE name = 'brief'")
    assert cluster.request("GET", "/runs", token=token)[0] == 401


def test_the_audit_log_tells_who_changed_what_and_who_was_refused(cluster, play, project):
    play("gpu")
    token = new_token(cluster, "submitter", "ann")
    run = cluster.fleetctl("submit", named(project, "p"), "--detach", "--json", env={"FLEET_TOKEN": token}).json["id"]
    for path in (f"/runs/{run}/cancel", "/runs/0/cancel", "/agents/gpu/drain"):
        cluster.request("POST", path, token=token)
    entries = call(cluster, "GET", "/audit", query="?actor=ann")[1]["entries"]
    assert [(entry["address"], entry["action"], entry["subject"]) for entry in entries] == [
        ("127.0.0.1", "refused", "POST /api/v1/agents/gpu/drain"),
        ("127.0.0.1", "run.cancel", f"run {run}"),
        ("127.0.0.1", "run.submit", f"run {run} of p in pool default"),
    ]
    assert "ann as submitter" in cluster.fleetctl("audit", "--action", "token.create", "--limit", 1).out


def test_a_caller_past_its_rate_is_refused_and_nobody_else(tmp_path):
    with Cluster(tmp_path, "--rate-limit=0.2") as cluster:
        busy, agent = (new_token(cluster, role) for role in ("reader", "agent"))
        replies = [fetch(f"{cluster.url}/api/v1/runs", headers={"Authorization": f"Bearer {busy}"}) for _ in range(50)]
        assert (replies[0][0], replies[-1][0], replies[-1][1]["Retry-After"]) == (200, 429, "1")
        guesses = [cluster.request("GET", "/runs", token=f"guess{i}")[0] for i in range(50)]
        assert (guesses[0], guesses[-1]) == (401, 429)
        assert [fetch(f"{cluster.url}/{path}")[0] for path in ("metrics", "readyz")] == [429, 200]
        assert cluster.request("GET", "/runs")[0] == 200
        assert {cluster.request("POST", "/agent/sync", {}, agent)[0] for _ in range(50)} == {410}


def test_slow_and_oversized_requests_hold_up_nobody(cluster):
    address = ("127.0.0.1", int(cluster.url.rpartition(":")[2]))
    head = f"POST /api/v1/blobs HTTP/1.1\r\nAuthorization: Bearer {cluster.token}\r\nContent-Length: "
    slow = [socket.create_connection(address) for _ in range(200)]
    for each in slow:
        each.sendall(f"{head}1000000\r\n\r\nbegun".encode())
    assert cluster.request("GET", "/runs")[0] == 200
    for request, status in [
        (f"{head}{1 << 40}\r\n\r\n", b"413"),
        (f"GET / HTTP/1.1\r\nX: {'x' * 20000}\r\n\r\n", b"431"),
    ]:
        with socket.create_connection(address) as each:
            each.sendall(request.encode())
            assert each.recv(100).split()[1] == status
    for each in slow:
        each.close()
