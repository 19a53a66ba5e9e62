"""What is new, since when it is red, and where the bottleneck is: as the coordinator says it, and the page."""

import secrets

import pytest

from tests.support.admin import connect
from tests.support.configs import op, suite
from tests.support.played_agent import PASSED, PlayedAgent, call
from tests.support.played_suite import result_of
from tests.support.programs import Cluster, write_files
from tests.web.browser import run_in_browser


def failure(kind):
    finding = {"kind": kind, "output": "output", "cause": "", "count": 1, "case_id": "", "elements": None}
    finding["gist"] = {"text": "", "measures": []}
    return {"status": "failed", "cases": 1, "reason": kind, "findings": [finding]}


WRONG, CRASH = failure("values"), failure("crash")
ERROR = {"status": "error", "reason": "no verdict"}
CANCELLED = None


def get(cluster, route, query="", **values):
    status, reply = call(cluster, "GET", route, query=query, **values)
    assert status == 200, reply
    return reply


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("answers"), "--lease-seconds=3600") as cluster:
        yield PlayedAgent(cluster, "hopper")


class Story:
    """A project whose commits are named by letters, in the order of time."""

    def __init__(self, card, config=None):
        self.card, self.cluster, self.name = card, card.cluster, secrets.token_hex(4)
        self.configure(config or op("a") + op("b"))

    def configure(self, entries):
        config = f'[project]\nname = "{self.name}"\n[matrix]\narchs = ["sm_90"]\n{entries}'
        run = self.cluster.submit(write_files(self.cluster.folder / self.name, {"fleet.toml": config}))
        self.snapshot = self.cluster.request("POST", f"/runs/{run}/cancel")[1]["snapshot"]

    def settle(self, run, result):
        """Only op "a" has that result."""
        if result is CANCELLED:
            self.cluster.request("POST", f"/runs/{run}/cancel")
        while self.card.work(lambda cell: result if cell["op"] == "a" else PASSED):
            pass
        return run

    def submit(self, commit, branch="main", repository="", placement=None, **selection):
        source = {"commit": commit, "committed_at": ord(commit), "branch": branch, "repository": repository}
        request = {"snapshot": self.snapshot, "config": "fleet.toml", "source": source, "selection": selection}
        status, reply = self.cluster.request("POST", "/runs", request | {"placement": placement or {}})
        assert status == 201, reply
        return reply["id"]

    def run(self, commit, result, **more):
        return self.settle(self.submit(commit, **more), result)

    def rerun(self, run, result):
        return self.settle(self.cluster.request("POST", f"/runs/{run}/rerun")[1]["id"], result)

    def matrix(self, run):
        return get(self.cluster, "/runs/{id}/matrix", id=run)

    def cell(self, run):
        return next(cell for cell in self.matrix(run)["cells"] if cell["op"] == "a")

    def since(self, run):
        """As the page is told, which must be what fleetctl is."""
        cell = self.cell(run)
        since = get(self.cluster, "/runs/{id}/cells/{cell}", id=run, cell=cell["id"])["since"]
        reported = self.cluster.fleetctl("status", run, "--json").cell("a")
        assert (reported["age"], reported["since"]) == (cell.get("age"), since)
        return since and (since["commit"], since["last_passed"])

    def row(self, query=""):
        return get(self.cluster, "/grid", f"?project={self.name}&branch=main{query}")["ops"][0]

    def statuses(self):
        """The oldest first."""
        return [verdict["status"] for verdict in reversed(self.row()["verdicts"])]


def two_repositories(story):
    told = [("A", WRONG, "one"), ("B", PASSED, "two"), ("C", WRONG, "one"), ("D", WRONG, "two")]
    return [story.run(commit, result, repository=f"example/{name}") for commit, result, name in told]


def cancelled_between(story):
    return [story.run(*each) for each in [("A", WRONG), ("B", PASSED), ("B", CANCELLED), ("C", WRONG)]][-1]


def after_narrow_runs(story):
    story.run("A", PASSED)
    for _ in range(45):
        story.run("B", PASSED, ops=["b"])
    return story.run("C", WRONG)


def two_more_tests_break(story):
    story.run("A", result_of({"x": "failed", "y": "passed", "z": "passed"}))
    return story.run("B", result_of(dict.fromkeys("xyz", "failed")))


def with_an_op_removed(story):
    story.run("A", WRONG)
    story.run("B", PASSED, ops=["b"])
    before = story.row()
    story.configure(op("b"))
    story.run("C", PASSED)
    return before


def test_repositories_that_share_a_name_do_not_share_a_history(card):
    story = Story(card)
    runs = two_repositories(story)
    assert [story.cell(run).get("age") for run in runs] == [None, None, "old", "new"]
    assert [story.since(run) for run in runs[2:]] == [("A", None), ("D", "B")]
    assert [story.row(f"&repository=example/{name}")["since"]["commit"] for name in ("one", "two")] == ["A", "D"]


def test_the_terminal_and_junit_say_what_is_new_and_since_when(card, tmp_path):
    story = Story(card)
    runs = [story.run(commit, PASSED if commit == "A" else WRONG) for commit in "ABCDEFG"]
    assert story.since(runs[-1]) == ("B", "A")
    red = f"history    red on main since B (run {runs[1]}); it last passed at A"
    assert f"age        new since the run before\n  {red}" in story.cluster.fleetctl("status", runs[1]).out
    shown = story.cluster.fleetctl("status", runs[-1], "--junit", tmp_path / "junit.xml").out
    assert f"age        it failed before too\n  {red}" in shown
    assert red in (tmp_path / "junit.xml").read_text()
    assert story.cluster.fleetctl("status", runs[-1], "--json").cell("b")["age"] is None


def test_a_cancelled_run_takes_nothing_from_a_pass(card):
    story = Story(card)
    assert story.since(cancelled_between(story)) == ("C", "B")
    assert story.statuses() == ["failed", "passed", "failed"]
    assert (story.row()["since"]["commit"], story.row()["since"]["last_passed"]) == ("C", "B")


def test_a_narrowed_pass_ends_only_a_failure_of_its_own_kind(card):
    story = Story(card)
    for commit, result, quick in zip("ABCDE", (WRONG, PASSED, PASSED, WRONG, PASSED), (0, 1, 0, 1, 1)):
        story.run(commit, result, quick=bool(quick))
    assert story.statuses() == ["failed", "not_tested", "passed", "failed", "passed"]


def test_only_a_rerun_that_passes_ends_a_failure(card):
    story = Story(card)
    again = story.rerun(story.rerun(story.run("A", WRONG), CANCELLED), ERROR)
    assert story.statuses() == ["failed"]
    story.rerun(again, PASSED)
    assert story.statuses() == ["passed"]
    assert story.since(story.run("B", WRONG)) == ("B", "A")


def test_a_failure_of_another_kind_is_new_and_the_op_stays_red(card):
    story = Story(card)
    runs = [story.run(*each) for each in zip("ABCD", (PASSED, WRONG, WRONG, CRASH))]
    assert [story.cell(run)["age"] for run in runs[1:]] == ["new", "old", "new"]
    assert story.since(runs[-1]) == ("B", "A")


def test_a_suite_is_as_new_as_its_tests(card):
    story = Story(card, suite("a"))
    run = two_more_tests_break(story)
    assert "age        2 of 3 failed tests are new" in story.cluster.fleetctl("status", run).out
    cell = story.cell(run)
    assert (cell["age"], cell["new_tests"], cell["failed_tests"]) == ("new", 2, 3)
    assert story.cell(story.run("C", result_of({"x": "passed", "y": "failed", "z": "failed"})))["age"] == "old"


def test_a_branch_begins_with_the_history_of_main(card):
    story = Story(card)
    for each in zip("ABE", (PASSED, WRONG, PASSED)):
        story.run(*each)
    first = story.run("C", WRONG, branch="topic")
    assert (story.cell(first)["age"], story.since(first)) == ("old", ("B", "A"))
    assert story.cell(story.run("F", WRONG, branch="later"))["age"] == "new"


def test_an_op_is_red_until_its_config_drops_it(card):
    story = Story(card)
    before = with_an_op_removed(story)
    assert (before["is_removed"], before["since"]["commit"]) == (False, "A")
    assert (story.row()["is_removed"], story.row()["since"]) == (True, None)


def test_a_rerun_is_offered_only_where_it_would_be_granted(card):
    story = Story(card)
    thinned, failed = story.run("A", WRONG), story.run("B", WRONG)
    connect(story.cluster).execute("UPDATE runs SET is_thinned = true WHERE id = %s", [thinned])
    story.configure(op("a", dtypes=["float8_e4m3fn"]))
    hopeless = story.run("C", PASSED, archs=["sm_70"])
    assert story.matrix(hopeless)["run"]["status"] == "incomplete"
    runs = (thinned, hopeless, failed)
    assert [story.matrix(run)["can_rerun"] for run in runs] == [False, False, True]
    replies = [story.cluster.request("POST", f"/runs/{run}/rerun") for run in runs]
    assert [status for status, _ in replies] == [410, 409, 201]
    story.settle(replies[-1][1]["id"], CANCELLED)


def test_the_bottleneck_and_every_answer_on_the_page(card):
    cluster = card.cluster
    shared, cancelled, narrow, removed = (Story(card) for _ in range(4))
    *_, failed_again, failed_anew = two_repositories(shared)
    shared.run("E", PASSED, repository="example/one", branch="long-" * 40)
    cancelled_between(cancelled)
    with_an_op_removed(removed)
    runs = {"narrow": after_narrow_runs(narrow), "suite": two_more_tests_break(Story(card, suite("a")))}
    runs |= {"failed_again": failed_again, "failed_anew": failed_anew}
    runs |= {"topic": cancelled.run("D", WRONG, branch="topic"), "crashed": cancelled.run("E", CRASH, branch="topic")}
    connect(cluster).execute("UPDATE runs SET is_thinned = true WHERE id = %s", [failed_again])

    busy = Story(card, "".join(op(f"op{number}") for number in range(310)))
    for absent in (narrow.submit("D", placement={"pool": "absent"}), narrow.submit("D", archs=["cpu"])):
        cluster.request("POST", f"/runs/{absent}/cancel")
    assert get(cluster, "/usage")["bottleneck"] is None
    waiting = busy.submit("A")
    usage = get(cluster, "/usage")
    loads = {(load["pool"], load["arch"]): (load["devices"], load["cells"]) for load in usage["archs"]}
    assert (loads["default", "sm_90"], loads["absent", "sm_90"], loads["default", "cpu"]) == ((1, 310), (0, 0), (0, 0))
    assert usage["bottleneck"] == usage["archs"][0]
    assert "The bottleneck is sm_90 in pool default: 310 cells queued for 1 device" in cluster.fleetctl("agents").out

    report = cluster.folder / "report.html"
    assert cluster.fleetctl("report", waiting, "--html", report).code == 0
    cells = [cell["id"] for cell in busy.matrix(waiting)["cells"]]
    projects = {"shared": shared.name, "cancelled": cancelled.name, "removed": removed.name}
    run_in_browser(
        "answers", cluster, waiting=waiting, report=report, first_cell=cells[0], last_cell=cells[-1], **projects, **runs
    )
    busy.settle(waiting, CANCELLED)
