"""Cookies, forged requests, tickets and anonymous readers."""

import json
import re
import signal
from urllib.parse import urljoin

import pytest

from tests.support.admin import connect, new_token
from tests.support.configs import CPU_ONLY, DOUBLE, op
from tests.support.programs import Cluster, fetch
from tests.support.schemas import OPENAPI, validate

OWN_PAGE = {"X-Fleet-Page": "1"}
ROUTES = [
    (method.upper(), re.sub("{.*?}", "99999", route), operation["x-role"])
    for route, item in OPENAPI["paths"].items()
    for method, operation in item.items()
    if "x-role" in operation
]


def sign_in(url, headers=OWN_PAGE, **body):
    return fetch(f"{url}/api/v1/session", "POST", json.dumps(body).encode(), headers)


def cookie_of(url, **body):
    status, headers, reply = sign_in(url, **body)
    assert status == 200, reply
    return {"Cookie": "theirs=1; " + headers["Set-Cookie"].split(";")[0]}


def status_of(url, method, route, headers):
    return fetch(f"{url}/api/v1{route}", method, None, headers)[0]


def test_a_token_buys_a_cookie_that_scripts_cannot_read_and_that_is_not_the_token(cluster):
    token = new_token(cluster, "reader", "visitor")
    _, headers, reply = sign_in(cluster.url, token=f" {token}\n")
    validate(reply, "views.schema.json#/$defs/session")
    assert reply["user"] == {"name": "visitor", "role": "reader"}
    cookie, *attributes = headers["Set-Cookie"].split("; ")
    assert (token in cookie, attributes[1:]) == (False, ["HttpOnly", "SameSite=Strict"])
    behind_tls = sign_in(cluster.url, OWN_PAGE | {"Origin": "https://fleet.example.com"}, token=token)
    assert behind_tls[1]["Set-Cookie"].endswith("; Secure")
    cursor = connect(cluster)
    cursor.execute("SELECT sessions::text FROM sessions")
    assert cookie.partition("=")[2] not in str(cursor.fetchall())
    refused = [sign_in(cluster.url, token=each)[0] for each in ("", "fleet_unknown", new_token(cluster, "agent"))]
    assert refused == [401, 401, 403]


@pytest.mark.parametrize("end", ["signing out", "revoking", "expiry"])
def test_a_session_ends(cluster, end):
    cookie = cookie_of(cluster.url, token=new_token(cluster, "reader", end))
    assert status_of(cluster.url, "GET", "/runs", cookie) == 200
    if end == "signing out":
        status_of(cluster.url, "DELETE", "/session", cookie | OWN_PAGE)
    elif end == "revoking":
        cluster.admin("token", "revoke", end)
    else:
        connect(cluster).execute("UPDATE sessions SET expires_at = now()")
    assert status_of(cluster.url, "GET", "/runs", cookie) == 401


def test_a_cookie_has_its_tokens_role_and_changes_nothing_for_another_site(cluster):
    viewer, admin = (cookie_of(cluster.url, token=new_token(cluster, role)) for role in ("reader", "admin"))
    for method, route, role in ROUTES:
        is_for_viewers = role == "reader" and method == "GET"
        assert (status_of(cluster.url, method, route, viewer | OWN_PAGE) != 403) == is_for_viewers, route
        for forged in ({}, OWN_PAGE | {"Sec-Fetch-Site": "same-site"}) if method != "GET" else ():
            status, _, reply = fetch(f"{cluster.url}/api/v1{route}", method, None, admin | forged)
            assert (status, "own page" in reply["error"]) == (403, True), route
    assert status_of(cluster.url, "POST", "/runs/99999/cancel", admin | OWN_PAGE) == 404
    assert sign_in(cluster.url, {}, token=cluster.token)[0] == 403
    assert "Access-Control-Allow-Origin" not in fetch(f"{cluster.url}/api/v1/runs", "OPTIONS")[1]


def test_anonymous_readers_are_let_in_only_on_request_and_only_to_read(cluster, tmp_path):
    with Cluster(tmp_path, "--anonymous-read") as public:
        for method, route, role in ROUTES:
            is_open = (method, role) == ("GET", "reader") and route not in ("/whoami", "/github/health")
            assert (status_of(public.url, method, route, OWN_PAGE) != 401) == is_open, route
            assert status_of(cluster.url, method, route, OWN_PAGE) == 401, route
        assert public.request("GET", "/runs", token="fleet_unknown")[0] == 401


def test_the_page_has_a_strict_policy_and_is_sent_again_only_when_it_has_changed(cluster):
    status, headers, page = fetch(f"{cluster.url}/runs/7/cells/9")
    policy = headers["Content-Security-Policy"]
    assert (status, policy.startswith("default-src 'none'"), "unsafe" in policy) == (200, True, False)
    for path in re.findall('(?:src|href)="(.*?)"', page.decode()):
        url = urljoin(f"{cluster.url}/runs/7/cells/9", path)
        tag = fetch(url)[1]["ETag"]
        assert fetch(url, headers={"If-None-Match": tag})[::2] == (304, b"")


def test_ui_serves_local_runs_through_a_link_that_works_once(fleetctl, project, tmp_path):
    folder = project({"fleet.toml": CPU_ONLY + op("wrong"), "ops.py": DOUBLE + "def wrong(x): return x"})
    run = fleetctl("run", folder, "--json").json["id"]
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    browser.chmod(0o755)
    server = fleetctl.start("ui", run, "--json", env={"BROWSER": str(browser)})
    try:
        link = json.loads(server.stdout.readline())["url"]
        url, ticket = re.fullmatch(rf"(http://127.0.0.1:\d+)/runs/{run}#ticket=(\w+)", link).groups()
        cookie = cookie_of(url, ticket=ticket) | OWN_PAGE
        assert sign_in(url, ticket=ticket)[0] == 401
        rerun = fetch(f"{url}/api/v1/runs/{run}/rerun", "POST", None, cookie)[2]["id"]
        assert fleetctl("status", rerun, "--follow", "--json").statuses == {"wrong": "failed"}
    finally:
        server.send_signal(signal.SIGINT)
    assert (fleetctl.finish(server).code, (tmp_path / "opened").read_text().strip()) == (0, link)
