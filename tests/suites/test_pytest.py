"""An existing pytest suite: its results, its crashes, and how it is split."""

import json
import xml.etree.ElementTree as ET

import pytest

from tests.support.configs import CPU_ONLY, suite
from tests.support.played_agent import call
from tests.support.schemas import validate

MANY = """
    import ctypes, time, pytest
    @pytest.mark.parametrize("n", range(200))
    def test_one(n):
        if n == 57: ctypes.string_at(0)
        if n == 131: time.sleep(600)
"""
KINDS = """
    import os, pytest
    @pytest.fixture
    def broken(): raise RuntimeError("no card")
    def test_passes(answer): assert (answer, os.environ["FLEET_ARCH"]) == ("42", "cpu")
    def test_fails():
        print("said aloud")
        assert 1 == 2
    def test_setup(broken): pass
    def test_leaves(): os._exit(0)
    @pytest.mark.skipif(True, reason="needs sm_90")
    def test_gated(): pass
    @pytest.mark.xfail(reason="known")
    def test_known(): assert False
    @pytest.mark.slow
    def test_deselected(): assert False
    @pytest.mark.parametrize("text", ["a b", "<&'\\x1b", "x" * 5000])
    def test_names(text): pass
"""
CONFTEST = """
    import pytest
    def pytest_addoption(parser): parser.addoption("--answer")
    @pytest.fixture
    def answer(request): return request.config.getoption("--answer")
"""
FAILS_ONCE = """
    import os, pathlib
    def test_steady(): pass
    def test_wrong(): assert False
    def test_shaky():
        mark = pathlib.Path(os.environ["FLEET_OUTPUT"], "tried")
        assert mark.exists() or mark.touch(), "first try"
"""


def test_of_200_tests_only_the_segfault_and_the_hang_fail(cluster, project):
    for name in "ab":
        cluster.start_agent(name, "--device", "cpu", config="cpu_slots = 1")
    folder = project({"fleet.toml": CPU_ONLY + suite("unit", test_timeout=5, split="tests"), "test_many.py": MANY})
    outcome = cluster.fleetctl("submit", folder, "--json")
    statuses = {f"test_one[{n}]": "passed" for n in range(200)}
    assert outcome.test_statuses() == statuses | {"test_one[57]": "failed", "test_one[131]": "timed_out"}, outcome
    assert (outcome.code, outcome.json["tally"], outcome.cell()["cases"]) == (1, {"failed": 1}, 200)
    crashed, hung = (outcome.tests()[f"test_one[{n}]"] for n in (57, 131))
    assert "SIGSEGV" in crashed["message"]
    assert [test["location"]["line"] for test in (crashed, hung)] == [4, 5]
    assert {each["agent"] for each in cluster.attempts(outcome.json["id"])} == {"a", "b"}


def test_each_test_has_its_result_and_its_line_in_every_report(run, tmp_path):
    command = ["python3", "-m", "pytest", "--answer=42", "-m", "not slow", "-x"]
    files = {"tests/test_kinds.py": KINDS, "conftest.py": CONFTEST}
    outcome = run(suite("unit", command), files, "--junit", tmp_path / "j.xml", "--sarif", tmp_path / "s.json")
    validate(outcome.json, "report.schema.json")
    tests = outcome.tests()
    assert [test["status"] for test in tests.values()] == [
        "passed",
        *["failed"] * 3,
        "skipped",
        "xfailed",
        *["passed"] * 3,
    ]
    assert (tests["test_gated"]["message"], tests["test_fails"]["message"]) == ("needs sm_90", "assert 1 == 2")
    assert tests["test_setup"]["message"] == "in its setup: RuntimeError: no card"
    assert outcome.cell()["notes"] == ["it skipped 1 test: needs sm_90 (1)", "its command deselects 1 test"]
    assert tests["test_fails"]["output"] == "said aloud\n"

    results = json.loads((tmp_path / "s.json").read_text())["runs"][0]["results"]
    places = [each["locations"][0]["physicalLocation"] for each in results]
    assert {(place["artifactLocation"]["uri"], place["region"]["startLine"]) for place in places} == {
        ("tests/test_kinds.py", line) for line in (3, 7, 9)
    }
    junit = ET.parse(tmp_path / "j.xml").getroot()
    assert [junit.get(counter) for counter in ("tests", "failures", "skipped")] == ["9", "3", "2"]


@pytest.mark.parametrize(
    ("files", "status", "cause"),
    [
        ({"test_a.py": "def test_a(): pass", "test_b.py": "def ("}, "failed", "test_b.py"),
        ({"test_a.py": "def test_a(): pass", "conftest.py": "raise ValueError"}, "failed", "exited with status 4"),
        ({"test_a.py": "import ctypes; ctypes.string_at(0)"}, "failed", "SIGSEGV"),
        ({"test_a.py": "import atexit, os; atexit.register(os.abort)\ndef test_a(): pass"}, "failed", "SIGABRT"),
        ({"test_a.py": "import pytest\n@pytest.mark.xfail(run=False)\ndef test_a(): pass"}, "not_tested", "skipped"),
        ({"test_a.py": "def test_a(): raise OSError(28, 'No space left on device')"}, "failed", "test_a"),
        ({"helper.py": ""}, "not_tested", "has no test"),
        ({"test_a.py": "import pytest\ndef test_a(): pytest.skip('no GPU')"}, "not_tested", "skipped: no GPU (1)"),
        ({"test_a.py": "import pytest\npytest.importorskip('absent')"}, "not_tested", "could not import 'absent'"),
        ({"test_a.py": "import pytest\ndef test_a(): pytest.exit('enough', 0)"}, "failed", "test_a"),
    ],
)
def test_what_did_not_run_is_never_green(run, files, status, cause):
    cell = run(suite("unit"), files).cell()
    assert (cell["status"], cause in cell["reason"]) == (status, True), cell


def test_names_that_vary_are_not_lost_in_parts(cluster, project):
    cluster.start_agent("a", "--device", "cpu", config="cpu_slots = 2")
    tests = "import os\ndef test_a(): pass\nglobals()['test_' + os.urandom(8).hex()] = lambda: None"
    folder = project({"fleet.toml": CPU_ONLY + suite("varies", split="tests"), "test_a.py": tests})
    assert "1 test did not run" in cluster.fleetctl("submit", folder, "--json").cell()["reason"]
    assert cluster.fleetctl("submit", folder, "--json").cell()["cases"] == 2


def test_a_runner_is_known_however_its_command_is_written(run):
    commands = ["python3 -m pytest -m 'not slow'", "A=1 python3 -m pytest", "cd . && python3 -m pytest test_*.py"]
    commands += [["sh", "-c", "python3 -m pytest | cat"], "python3 -m pytest --setup-plan", "ctest -R 'gemm.*'"]
    files = {"test_a.py": "import pytest\ndef test_a(): pytest.skip('no GPU')"}
    outcome = run("".join(suite(str(number), each) for number, each in enumerate(commands)), files)
    assert list(outcome.statuses.values()) == ["not_tested"] * 6, outcome
    assert "ctest takes --test-dir" in run(suite("c", "cd out && ctest"), {}).json["error"]


@pytest.mark.parametrize(
    "conftest",
    [
        "def pytest_sessionfinish(session): session.exitstatus = 1",
        "import pytest\n@pytest.fixture(scope='session', autouse=True)\n"
        "def leak(request): yield; assert len(request.session.items) == 1",
    ],
)
def test_a_retry_does_not_hide_a_failure_of_the_session(run, conftest):
    config = suite("unit", "python3 -m pytest -k 'not wrong'", retries=1, parts=1)
    assert run(config, {"test_a.py": FAILS_ONCE, "conftest.py": conftest}).code == 1


def test_a_fixture_that_hangs_costs_three_timeouts(run):
    tests = """
        import pytest, time
        @pytest.fixture(scope="session")
        def device(): time.sleep(600)
        @pytest.mark.parametrize("n", range(5))
        def test_a(device, n): pass
    """
    outcome = run(suite("unit", test_timeout=4, parts=1), {"test_a.py": tests})
    assert list(outcome.test_statuses().values()) == ["timed_out"] * 3 + ["not_run"] * 2, outcome


def test_an_installed_copy_does_not_pass_for_the_change(run):
    files = {"src/numpy/__init__.py": "", "test_a.py": "import numpy\ndef test_a(): pass"}
    assert "not from the snapshot's src/numpy" in run(suite("unit"), files).cell()["reason"]
    assert run(suite("unit") + '[project]\npython_path = ["src"]', files).code == 0


def test_a_poisoned_cuda_context_costs_the_test_that_poisoned_it(run):
    driver = "int sticky; int poison() { sticky = 700; return 0; } int cuCtxSynchronize() { return sticky; }"
    tests = """
        import ctypes
        driver = ctypes.CDLL("./libcuda.so.1")
        def test_poisons(): driver.poison()
        def test_next(): assert driver.cuCtxSynchronize() == 0
    """
    config = suite("unit", build="cc -shared -fPIC -Wl,-soname,libcuda.so.1 -o libcuda.so.1 driver.c", parts=1)
    outcome = run(config, {"driver.c": driver, "test_a.py": tests})
    assert outcome.test_statuses() == {"test_poisons": "failed", "test_next": "passed"}, outcome


def test_retries_are_asked_for_and_a_pass_on_one_is_flaky(run):
    config = suite("once") + suite("again", retries=2) + suite("shaky", "python3 -m pytest -k shaky", retries=1)
    outcome = run(config, {"test_a.py": FAILS_ONCE})
    assert outcome.test_statuses("once") == {"test_steady": "passed", "test_wrong": "failed", "test_shaky": "failed"}
    assert outcome.test_statuses("again") == {"test_steady": "passed", "test_wrong": "failed", "test_shaky": "flaky"}
    assert "first try" in outcome.tests("shaky")["test_shaky"]["message"]
    assert (outcome.statuses["shaky"], outcome.cell("shaky")["notes"][0][:5]) == ("passed", "flaky")


def test_a_failure_is_old_only_if_the_base_fails_each_of_its_tests(fleetctl, repository):
    config = CPU_ONLY + suite("unit") + '[policies]\nfail_on = "new"\n' + suite("other", "true")
    repository.commit({"fleet.toml": config, "test_a.py": "def test_old(): assert False\ndef test_fine(): pass"})
    assert fleetctl("run", repository.folder, "--base", "HEAD", "--json").cell("unit")["excuse"] == "the base fails too"
    repository.write({"test_a.py": "def test_old(): assert False\ndef test_fine(): assert False"})
    outcome = fleetctl("run", repository.folder, "--base", "HEAD", "--json")
    assert (outcome.code, [test["is_new"] for test in outcome.tests("unit").values()]) == (1, [False, True])


def test_a_failure_deep_in_a_library_keeps_the_projects_frames(run):
    tests = """
        import copy
        class Broken:
            def __reduce_ex__(self, protocol): return (int, ("no number",))
        def launch(value): copy.deepcopy(value)
        def test_a(): launch([[[[[[[[[[[[[[[[[[[[Broken()]]]]]]]]]]]]]]]]]]]])
    """
    test = run(suite("unit", "PYTHONPATH=. python3 -m pytest --tb=long"), {"test_a.py": tests}).tests()["test_a"]
    assert all(part in test["trace"] for part in ("test_a.py:5: ", "test_a.py:4: ", "ValueError")), test["trace"]
    assert test["location"] == {"path": "test_a.py", "line": 4}


def test_the_base_runs_the_tests_that_a_failed_one_leans_on(fleetctl, repository):
    config = CPU_ONLY + suite("unit", parts=1) + '[policies]\nfail_on = "new"\n' + suite("other", "true")
    tests = "kept = []\ndef test_1(): kept.append({})\ndef test_2(): assert kept == [4]"
    repository.commit({"fleet.toml": config, "test_a.py": tests.format(4)})
    repository.write({"test_a.py": tests.format(60)})
    assert fleetctl("run", repository.folder, "--base", "HEAD").code == 1


class TestOnPlayedAgents:
    SECONDS = (("a", 1), ("b", 30), ("c", 10), ("d", 19))

    def start(self, cluster, agents, run):
        listed = [{"name": name} for name, _ in self.SECONDS]
        agents[0].report(agents[0].sync()["granted"][0], result={"status": "not_tested", "tests": listed}, most_parts=9)
        assert [cell["status"] for cell in cluster.get(f"/runs/{run}")["cells"]] == ["running"]
        return [(agent, shard) for agent in agents for shard in agent.sync()["granted"]]

    def finish(self, held, failing=""):
        for agent, shard in held:
            names = shard["cells"][0]["part"]["tests"]
            statuses = {name: "failed" if name == failing else "passed" for name in names}
            tests = [{"name": name, "status": statuses[name], "seconds": dict(self.SECONDS)[name]} for name in names]
            agent.report(shard, result={"status": min(statuses.values()), "cases": len(tests), "tests": tests})
        return sorted("".join(shard["cells"][0]["part"]["tests"]) for _, shard in held)

    def test_parts_follow_past_durations_stay_on_one_arch_and_are_kept_by_a_rerun(self, cluster, play, repository):
        agents = [play("one", arch="sm_80"), play("two", arch="sm_80"), play("other", arch="sm_86")]
        repository.commit({"fleet.toml": '[matrix]\narchs = ["ampere"]\n' + suite("timed", split="tests")})
        assert self.finish(self.start(cluster, agents, cluster.submit(repository.folder))) == ["ac", "bd"]
        run = cluster.submit(repository.folder)
        assert self.finish(self.start(cluster, agents, run), failing="b") == ["acd", "b"]
        rerun = cluster.request("POST", f"/runs/{run}/rerun")[1]["id"]
        assert self.finish(self.start(cluster, agents, rerun)) == ["b"]
        (cell,) = cluster.get(f"/runs/{rerun}")["cells"]
        assert (cell["status"], cell["cases"]) == ("passed", 4)
        past = call(cluster, "GET", "/runs/{id}/cells/{cell}/history", query="?test=b", id=rerun, cell=cell["id"])[1]
        assert [each["status"] for each in past["history"]] == ["passed", "failed", "passed"]

    def test_a_lost_part_runs_elsewhere_and_a_cancel_hides_no_failure(self, cluster, play, project):
        agents = [play("one"), play("two")]
        run = cluster.submit(project({"fleet.toml": suite("cancelled", split="tests")}))
        (_, first), (_, second) = self.start(cluster, agents, run)
        self.finish([(agents[0], first)], failing="a")
        agents[1].post("leave")
        assert agents[0].sync()["granted"][0]["cells"][0]["part"] == second["cells"][0]["part"]
        report = cluster.request("POST", f"/runs/{run}/cancel")[1]
        assert (report["status"], report["tally"]) == ("failed", {"failed": 1})
        assert [test["status"] for test in report["cells"][0]["tests"]] == ["failed", "not_run", "passed", "not_run"]


def test_a_segfault_keeps_its_own_frames_above_many_others(fleetctl, project):
    tests = """
        import ctypes, numpy
        def innermost(): ctypes.string_at(0)
        def descend_through_a_function_with_a_long_name(depth):
            descend_through_a_function_with_a_long_name(depth - 1) if depth else innermost()
        def test_deep(): descend_through_a_function_with_a_long_name(70)
    """
    outcome = fleetctl("run", project({"fleet.toml": CPU_ONLY + suite("unit"), "test_deep.py": tests}), "--json")
    trace = outcome.tests()["test_deep"]["trace"]
    assert ("in innermost" in trace, "Extension modules" in trace) == (True, False), trace
