"""The dashboard's pages and buttons, on what GitHub started."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.e2e.test_acceptances import report, slower
from tests.github.hub import PUBLIC_URL
from tests.support.admin import new_token
from tests.support.configs import CPU_ONLY, DOUBLE, op, sleepers, timed_op
from tests.support.played_agent import call
from tests.support.programs import lasting_folder
from tests.web.browser import run_in_browser


def test_a_checks_link_leads_through_signing_in_to_its_failure(hub, host, agent):
    project = host()
    commit = project.propose({"ops.py": DOUBLE + "def double(x): raise ValueError('out of whack')"})
    link = project.verdict(commit)["details_url"]
    assert f"(<{link}>)" in project.comment()
    script = Path(__file__).with_name("follow_link.cjs")
    shown = subprocess.run(
        ["node", script, link.replace(PUBLIC_URL, hub.cluster.url), "out of whack"],
        env={"CHROMIUM": shutil.which("chromium") or "", **os.environ, "FLEET_TOKEN": hub.cluster.token},
        capture_output=True,
        text=True,
    )
    assert commit[:7] in shown.stdout, shown


def test_a_fork_is_approved_in_a_browser_and_only_at_its_tip(hub, host):
    project = host()
    project.verdict(project.propose({"a": ""}, fork=True))
    (stale,) = call(hub.cluster, "GET", "/github/approvals")[1]["approvals"]
    commit = project.change_pull({"b": ""})
    assert call(hub.cluster, "POST", "/github/jobs/{id}/approve", id=stale["job"])[0] == 202
    hub.settle()
    assert project.runs() == []
    project.tell_of_pull()
    project.verdict(commit)
    assert call(hub.cluster, "POST", "/github/jobs/{id}/approve", id=stale["job"])[0] == 409
    run_in_browser("approval", hub.cluster, commit=commit)
    assert [(run["source"]["commit"], run["source"]["pull"]) for run in project.runs()] == [(commit, 1)]


def test_a_rerun_and_an_acceptance_renew_the_check(hub, host, agent):
    config = CPU_ONLY + timed_op("nap") + op("flaky")
    flaky = "import os\ndef flaky(x): os.stat(os.path.expanduser('~/.nv/fixed')); return 2 * x\n"
    project = host({"fleet.toml": config, "ops.py": DOUBLE + sleepers(nap=1) + flaky})
    commit = project.propose({"ops.py": DOUBLE + sleepers(nap=8) + flaky})
    assert project.verdict(commit)["conclusion"] == "failure"
    (lasting_folder(agent.home, project.runs()[0]["project"]) / "fixed").touch()
    own = new_token(hub.cluster, "submitter", "own", "--project", project.runs()[0]["project"])
    other = new_token(hub.cluster, "submitter", "other", "--project", "other")
    for action, conclusion in (("rerun", "failure"), ("accept", "success")):
        job = hub.cluster.get(f"/runs/{project.runs()[-1]['id']}/matrix")["job"]
        for token, status in ((other, 403), (own, 202)):
            assert call(hub.cluster, "POST", f"/github/jobs/{{id}}/{action}", token=token, id=job)[0] == status
        assert project.verdict(commit)["conclusion"] == conclusion
    first, second = project.runs()
    assert (len(project.checks(commit)), second["accepted_by"]) == (3, "own (token)")
    assert hub.cluster.get(f"/runs/{first['id']}/matrix")["later_run"] == second["id"]
    assert second["source"]["repository"] == project.repository.describe()["full_name"]


def test_checks_and_comments_say_what_is_new_and_since_when_it_is_red(hub, host, agent):
    project = host({"fleet.toml": CPU_ONLY + op("double") + op("twice"), "ops.py": DOUBLE + "twice = double"})
    broken = DOUBLE + "def twice(x): return x\n"
    changes = ({"a": ""}, {"ops.py": broken}, {"b": ""})
    good, bad, later = (project.verdict(project.push(files)) for files in changes)
    red = f"red on main since {bad['head_sha'][:12]} (run {project.runs()[1]['id']}); "
    red += f"it last passed at {good['head_sha'][:12]}"
    for check, age in ((bad, "new since the run before"), (later, "it failed before too")):
        for text in (check["output"]["summary"], check["annotations"][0]["message"]):
            assert f"age        {age}\nhistory    {red}" in text
    project.verdict(project.propose({"ops.py": broken + "def double(x): return -x\n"}))
    new, shared = project.comment().split("Failures that the base shares")
    assert ("new with this change" in new, red in new, red in shared) == (True, False, True)


def test_accepting_in_a_browser_renews_the_check_or_says_why_not(hub, host, play):
    agent = play("hopper")
    project = host({"fleet.toml": '[matrix]\narchs = ["sm_90"]\n' + timed_op("f")})
    commits = []
    for name, number in (("earlier", 1), ("tip", 1), ("closed", 2)):
        commits.append(project.propose({name: ""}, number))
        hub.settle()
        report(agent, slower(a=0.1))
        project.verdict(commits[-1])
    project.repository.pulls[2]["state"] = "closed"
    project.tell_of_pull("closed", 2)
    hub.settle()
    runs = dict(zip(("earlier", "tip", "closed"), (run["id"] for run in project.runs())))
    token = new_token(hub.cluster, "submitter", "member", "--project", project.runs()[0]["project"])
    run_in_browser("accepting", hub.cluster, token=token, **runs)
    assert [project.verdict(commit)["conclusion"] for commit in commits] == ["failure", "success", "failure"]
    assert [run["status"] for run in project.runs()] == ["failed", "passed", "failed"]
