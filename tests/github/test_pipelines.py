"""Events, stages, environments and secrets in runs that GitHub starts."""

from tests.support.configs import CPU_ONLY, suite
from tests.support.played_agent import PlayedAgent
from tests.support.played_suite import result_of
from tests.support.programs import wait_for

VALUE = "a-made-up-value"


def ran(hub, project):
    report = hub.cluster.get(f"/runs/{max(run['id'] for run in project.runs())}")
    return {cell["op"]: cell["status"] for cell in report["cells"]}


def test_a_change_runs_what_is_due_and_what_its_stages_and_environments_lead_to(hub):
    hub.cluster.start_agent("a", "--device=cpu")
    config = CPU_ONLY + '[environments.own]\nsetup = "cp pins.txt $FLEET_ENV"\n'
    config += suite("build", "true", paths="src") + suite("test", "true", paths="tests", needs="build")
    config += suite("pinned", "true", paths="tests", environment="own") + suite("soak", "false", when="nightly")
    config += suite("gate", "test $FLEET_EVENT = merge_group", when="merge_group")
    files = {"src/a": "", "tests/a": "", "pins.txt": "-r more.txt", "more.txt": "", "notes": ""}
    project = hub.project("acme/staged", files | {"fleet.toml": config})
    for number, (changed, wanted) in enumerate([("src/a", ["build", "test"]), ("more.txt", ["pinned"])], 1):
        assert project.verdict(project.propose({changed: "new"}, number))["conclusion"] == "success"
        assert ran(hub, project) == dict.fromkeys(wanted, "passed")
    check = project.verdict(project.propose({"notes": "new"}, 3))
    assert (check["conclusion"], "leaves out soak, gate" in check["output"]["summary"]) == ("skipped", True)
    group = project.queue(1)
    project.send("merge_group", {"action": "checks_requested", "merge_group": group})
    assert project.verdict(group["head_sha"])["conclusion"] == "success"
    assert sorted(ran(hub, project)) == ["build", "gate", "pinned", "test"]


def test_a_repository_gets_no_secret_by_writing_a_projects_name(hub):
    hub.cluster.start_agent("a", "--device=cpu")
    secret = {"project": "vault", "name": "TOKEN", "value": VALUE}
    assert hub.cluster.request("POST", "/secrets", secret)[0] == 200
    files = {
        "fleet.toml": '[project]\nname = "vault"\n' + CPU_ONLY + suite("tells", "echo $TOKEN; false", secrets="TOKEN")
    }
    own, other = hub.project("acme/vault", files), hub.project("acme/stranger", files)
    check = own.verdict(own.propose({"a": ""}))
    assert (check["conclusion"], "***" in str(check), VALUE in str(check) + str(own.comment())) == (
        "failure",
        True,
        False,
    )
    assert other.verdict(other.propose({"b": ""}))["conclusion"] == "action_required"
    hub.cluster.request("POST", "/secrets", secret | {"repository": "acme/stranger"})
    assert other.verdict(other.propose({"c": ""}, 2))["conclusion"] == "failure"


def test_a_repository_gets_no_quarantine_by_writing_a_projects_name(hub):
    agent = PlayedAgent(hub.cluster, "played")
    files = {"fleet.toml": '[project]\nname = "shaky"\n[matrix]\narchs = ["sm_90"]\n' + suite("unit")}
    own, other = hub.project("acme/shaky", files), hub.project("acme/namesake", files)

    def under_quarantine(cell):
        spared = [{"status": "quarantined", "quarantine": each} for each in cell["quarantines"]]
        return result_of({"a": spared[0] if spared else "failed", "b": "passed"})

    def check_of(project, number):
        commit = project.propose({"change": str(number)}, number)
        wait_for(lambda: agent.work(under_quarantine), "a shard")
        return project.verdict(commit)

    terms = {"project": "shaky", "test": "a", "owner": "kernels team", "reason": "races", "days": 1}
    assert hub.cluster.request("POST", "/test-quarantines", terms)[0] == 201
    check = check_of(own, 1)
    assert (check["conclusion"], "quarantined by kernels team until" in own.comment()) == ("success", True)
    assert check_of(other, 1)["conclusion"] == "failure"
    hub.cluster.request("POST", "/test-quarantines", terms | {"repository": "Acme/Namesake"})
    assert check_of(other, 2)["conclusion"] == "success"
    agent.post("leave")
