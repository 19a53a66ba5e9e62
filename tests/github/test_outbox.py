"""Every write arrives, and arrives once."""

import signal
import time

from tests.github.double.state import BOT, USERS
from tests.github.hub import PROJECT
from tests.support.configs import CPU_ONLY, DOUBLE, op
from tests.support.programs import BIN, Daemon, wait_for


def carries_annotations(call):
    return "annotations" in (call.body or {}).get("output", {})


def lands_and_fails(applies, status=502):
    """Without a status, the connection is cut."""
    return lambda call, carry_out: applies(call) and carry_out() and (status, {"message": "Bad Gateway"}, {})


def test_120_annotations_arrive_once_through_a_502_a_rate_limit_and_a_crash(hub, host, agent):
    project = host()
    seen = {}

    def limits(call, _):
        if carries_annotations(call) and len(project.repository.checks[0]["annotations"]) == 50:
            seen["limited"] = len(hub.github.requests)
            return 403, {"message": "You have exceeded a secondary rate limit"}, {"Retry-After": "2"}
        return None

    def kills(call, carry_out):
        if "limited" in seen and carries_annotations(call):
            carry_out()
            seen["killed"] = hub.cluster.coordinator.stop(signal.SIGKILL)
            return None, {}, {}
        return None

    hub.github.mishaps += [lands_and_fails(carries_annotations), limits, kills]
    config = CPU_ONLY + "".join(op(f"op{i}", module="ops:wrong", dims={"n": 1}) for i in range(120))
    commit = project.propose({"fleet.toml": config, "ops.py": DOUBLE + "def wrong(x): return x"})
    wait_for(lambda: "killed" in seen, "the crash")
    assert len(project.repository.checks[0]["annotations"]) == 100
    hub.cluster.start_coordinator()

    check = project.verdict(commit)
    assert sorted(each["title"] for each in check["annotations"]) == sorted(
        f"failed: op{i} float32 cpu" for i in range(120)
    )
    assert (check["conclusion"], len(project.repository.checks)) == ("failure", 1)
    limited, *later = hub.github.requests[seen["limited"] - 1 :]
    assert min(call.time for call in later if call.path.startswith("/repos")) >= limited.time + 2
    assert "And 110 more." in project.comment()


def test_a_check_and_a_comment_whose_replies_were_lost_are_not_made_again(hub, host, agent):
    project = host()
    hub.github.mishaps += [
        lambda call, _: call.path.endswith("/check-runs") and call.method == "POST" and (500, {}, {}),
        lands_and_fails(lambda call: call.path.endswith("/check-runs") and call.method == "POST", None),
        lands_and_fails(lambda call: call.path.endswith("/comments") and call.method == "POST", None),
    ]
    assert project.verdict(project.propose({"a": ""}))["conclusion"] == "success"
    assert (len(project.repository.checks), len(project.repository.comments)) == (1, 1)


def test_our_comment_is_found_on_page_3_and_a_strangers_copy_is_left_alone(hub, host, agent):
    earlier = host(name="acme/earlier")
    earlier.verdict(earlier.propose({"a": ""}))
    marked = earlier.comment().splitlines()[0] + "\nAn old verdict."

    project = host()
    copies = [
        project.repository.add_comment(1, marked, user) for user in (USERS["stranger"], {**BOT, "login": "other[bot]"})
    ]
    copies[1]["performed_via_github_app"] = {"id": 9}
    for _ in range(230):
        project.repository.add_comment(1, "Looks good.", USERS["reader"])
    ours = project.repository.add_comment(1, marked, BOT)
    project.verdict(project.propose({"a": ""}))
    assert ([each["body"] for each in copies], "Passed" in ours["body"]) == ([marked, marked], True)
    assert len(project.repository.comments) == 233
    assert any(call.query.get("page") == "3" for call in hub.github.requests)

    project.repository.comments.remove(ours)
    project.verdict(project.propose({"b": ""}))
    assert (len(project.repository.comments), "Passed" in project.repository.comments[-1]["body"]) == (233, True)


def test_a_spent_rate_limit_an_expired_token_and_a_move_are_ridden_out(hub, host):
    project = host()
    project.propose({"a": ""})
    hub.settle()
    hub.github.tokens.clear()
    reset, start = int(time.time()) + 2, len(hub.github.requests)
    spent = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(reset)}
    moved = {"Location": f"{hub.github.url}/api/v3/repositories/{project.repository.id}/check-runs"}
    hub.github.mishaps += [
        lambda call, _: "/pulls/" in call.path and (429, {"message": "API rate limit exceeded"}, spent),
        lambda call, _: call.path.endswith("/check-runs") and (307, {}, moved),
    ]
    commit = project.propose({"b": ""})
    hub.settle()
    assert [check["status"] for check in project.checks(commit)] == ["queued"]
    assert [call.time >= reset for call in hub.github.requests[start:] if "/pulls/" in call.path][:2] == [False, True]


def test_a_write_that_is_refused_or_led_elsewhere_holds_up_no_other(hub, host):
    project = host()
    elsewhere = hub.github.url.replace("127.0.0.1", "localhost") + "/api/v3/app"
    hub.github.mishaps += [
        lambda call, _: call.path.endswith("/check-runs") and (307, {}, {"Location": elsewhere}),
        lambda call, _: carries_annotations(call) and (422, {"message": "Validation Failed"}, {}),
    ]
    assert project.verdict(project.propose({"fleet.toml": "x = 1"}))["conclusion"] == "failure"
    assert not [call for call in hub.github.requests if "localhost" in call.headers["Host"]]
    assert "2 given up in the last day; GitHub answered 422" in str(hub.cluster.get("/github/health"))


def test_writes_wait_for_a_permission(hub, host):
    project = host()
    hub.github.permissions["checks"] = "read"
    commit = project.propose({"a": ""})
    wait_for(
        lambda: "it needs the permission checks=write" in str(hub.cluster.get("/github/health")), "the refusal", 60
    )
    hub.github.permissions["checks"] = "write"
    hub.settle()
    assert len(project.checks(commit)) == 1


def test_two_coordinators_do_each_thing_once(hub, host, agent, tmp_path):
    folder = hub.cluster.folder
    database = f"postgresql://fleet@/postgres?host={folder}/coordinator/postgres/cluster"
    command = [BIN / "fleet-coordinator", "--database", database, "--listen", "0", "--github", folder / "github.toml"]
    twin = Daemon(command, hub.cluster.environment | {"FLEET_HOME": str(tmp_path)}, tmp_path / "twin.log")
    try:
        wait_for(lambda: "listening" in twin.log.read_text(), "the second coordinator")
        project = host(PROJECT)
        commits = [
            project.propose({"ops.py": DOUBLE + "double = abs", "n": str(number)}, number) for number in range(1, 9)
        ]
        assert [len(project.verdict(commit)["annotations"]) for commit in commits] == [1] * 8
    finally:
        assert twin.stop() == 0
    assert len(project.runs()) == len(project.repository.checks) == len(project.repository.comments) == 8
