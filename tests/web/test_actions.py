"""Buttons and signing in, on a coordinator that anyone may read and that a proxy serves under a path."""

from tests.e2e.test_acceptances import report, slower
from tests.support.admin import connect, new_token
from tests.support.configs import timed_op
from tests.support.played_agent import PlayedAgent
from tests.support.programs import BIN, Cluster
from tests.web.browser import run_in_browser
from tests.web.proxy import serving_under


def test_buttons_and_sessions_behind_a_proxy(tmp_path, project):
    with Cluster(tmp_path, "--anonymous-read", "--lease-seconds=3600") as cluster:
        folder = project({"fleet.toml": timed_op("f")})
        regressed = cluster.submit(folder, "--arch=sm_90")
        report(PlayedAgent(cluster, "hopper"), slower(**{f"n={number}": 0.1 for number in range(30)}))
        queued = cluster.submit(folder, "--arch=sm_90")

        PlayedAgent(cluster, "ailing", arch="sm_80", product="NVIDIA A100-SXM4-80GB", driver="580.95.05")
        pod = PlayedAgent(cluster, "pod", arch="sm_89")
        pod.post("enrol", **pod.enrolment | {"agent": pod.enrolment["agent"] | {"ephemeral": True}})
        for name in ("ailing", "pod"):
            assert cluster.fleetctl("quarantine", "add", name, "cuda:0", "--reason", f"Xid 79 on {name}").code == 0
        pod.post("leave")
        assert [agent["name"] for agent in cluster.get("/agents")["agents"]] == ["ailing", "hopper"]

        tokens = {name: new_token(cluster, "submitter", name) for name in ("revoked", "expired")}
        connect(cluster).execute("UPDATE tokens SET expires_at = '2020-02-03 12:00Z' WHERE name = 'expired'")
        owner = {"coordinator": BIN / "fleet-coordinator", "coordinator_home": cluster.environment["FLEET_HOME"]}
        with serving_under("/ci/fleet", cluster.url) as url:
            run_in_browser("actions", cluster, fleet_url=url, regressed=regressed, queued=queued, **tokens, **owner)
