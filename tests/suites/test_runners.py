"""CTest and GoogleTest, and the result files of the real tools."""

import subprocess
from pathlib import Path

import pytest

from tests.support.configs import suite

CMAKE = {"CMakeLists.txt": (Path(__file__).with_name("native") / "CMakeLists.txt").read_text()}
CTEST_STATUSES = {"passes (c++)": "passed", "hangs": "timed_out", "skips": "skipped", "is_disabled": "skipped"}
CTEST_STATUSES |= dict.fromkeys(["fails", "crashes", "is_missing"], "failed")
GTEST = """#include <gtest/gtest.h>
#include <unistd.h>
TEST(A, Passes) { printf("no newline"); }
TEST(A, Fails) {
  EXPECT_EQ(1, 2) << "bell \\a";
}
TEST(A, Crashes) { abort(); }
TEST(A, Hangs) { pause(); }
TEST(A, Skips) { GTEST_SKIP() << "needs sm_90"; }
TEST(A, DISABLED_Off) {}
struct B : testing::TestWithParam<int> {};
TEST_P(B, IsOdd) { EXPECT_EQ(GetParam() % 2, 1); }
INSTANTIATE_TEST_SUITE_P(Small, B, testing::Values(2, 3));
struct C : testing::Test { static void SetUpTestSuite() { FAIL(); } };
TEST_F(C, IsNotReached) {}
TEST(D, FailsThirdTime) { static int runs = 0; EXPECT_NE(++runs, 3); }
struct E : testing::TestWithParam<int> {};
TEST_P(E, HasALongName) {}
INSTANTIATE_TEST_SUITE_P(Many, E, testing::Range(0, 600), [](auto each) {
  return std::string(250, 'x') + std::to_string(each.index);
});
"""
GTEST_STATUSES = {"A.Passes": "passed", "A.Fails": "failed", "A.Skips": "skipped", "A.DISABLED_Off": "skipped"}
PASSING = '<testsuite name="s"><testcase name="t"/></testsuite>'


@pytest.fixture(scope="module")
def gtest_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gtest")
    (folder / "sample.cpp").write_text(GTEST)
    subprocess.run(["g++", "-o", "built", "sample.cpp", "-lgtest_main", "-lgtest"], cwd=folder, check=True)
    return {"sample.cpp": GTEST, "built": (folder / "built").read_bytes()}


def test_ctest_is_listed_split_and_isolated(run):
    outcome = run(suite("c", "ctest --test-dir out", build="cmake -B out", test_timeout=3), CMAKE)
    assert outcome.test_statuses() == CTEST_STATUSES, outcome
    assert outcome.tests()["fails"]["location"] == {"path": "CMakeLists.txt", "line": 5}


def test_ctests_that_share_a_fixture_stay_together(run):
    tests = """
        project(sample NONE)
        enable_testing()
        add_test(NAME make COMMAND mkdir data)
        add_test(NAME use COMMAND test -d data)
        add_test(NAME remove COMMAND rmdir data)
        set_tests_properties(make PROPERTIES FIXTURES_SETUP data)
        set_tests_properties(use PROPERTIES FIXTURES_REQUIRED data)
        set_tests_properties(remove PROPERTIES FIXTURES_CLEANUP data)
    """
    cell = run(suite("c", "ctest --test-dir out", build="cmake -B out"), {"CMakeLists.txt": tests}).cell()
    assert (cell["status"], cell["cases"]) == ("passed", 3), cell


def test_ctest_keeps_its_own_flags_and_runs_a_long_suite_with_a_fixture_once(run):
    tests = """
        project(sample NONE)
        enable_testing()
        add_test(NAME check COMMAND test ! -e leaked)
        foreach(n RANGE 150)
          add_test(NAME Kernels/MatrixMultiplication.AgreesWithTheReferenceInHalf/${n} COMMAND true)
        endforeach()
        add_test(NAME leaks COMMAND touch leaked)
        add_test(NAME shaky COMMAND sh -c "test -e tried || { touch tried; exit 1; }")
        add_test(NAME slow COMMAND sleep 60)
        set_tests_properties(check PROPERTIES FIXTURES_CLEANUP memory)
        set_tests_properties(leaks PROPERTIES FIXTURES_REQUIRED memory)
    """
    config = suite("c", "ctest --test-dir out --timeout 2 --repeat until-pass:2", build="cmake -B out")
    statuses = run(config, {"CMakeLists.txt": tests}).test_statuses()
    unusual = {name: status for name, status in statuses.items() if status != "passed"}
    assert (len(statuses), unusual) == (155, {"check": "failed", "shaky": "flaky", "slow": "timed_out"})


def test_googletest_is_listed_split_and_isolated(run, gtest_files):
    config = suite(
        "g",
        "./built --gtest_brief=1 --gtest_filter=-C.*:D.*:Many*",
        runner="gtest",
        build="chmod +x built",
        test_timeout=3,
    )
    outcome = run(config, gtest_files)
    more = {"A.Crashes": "failed", "A.Hangs": "timed_out", "Small/B.IsOdd/0": "failed", "Small/B.IsOdd/1": "passed"}
    assert outcome.test_statuses() == GTEST_STATUSES | more, outcome
    assert [outcome.tests()[name]["location"]["line"] for name in ("A.Fails", "A.Crashes")] == [5, 7]
    assert outcome.tests()["A.Skips"]["message"] == "needs sm_90"


def test_googletest_is_given_no_flag_that_some_builds_lack(run, gtest_files):
    """1.10 has no --gtest_brief, and Abseil builds no --gtest_flagfile. One argument cannot hold these names."""
    program = """
        case "$*" in *--gtest_brief* | *--gtest_flagfile*) exec ./built --help ;; esac
        GTEST_BRIEF=${GTEST_BRIEF-1} exec ./built "$@"
    """
    config = suite("g", "sh lacking.sh --gtest_filter=Many*", runner="gtest", build="chmod +x built", parts=1)
    outcome = run(config, {"lacking.sh": program, **gtest_files})
    assert (outcome.code, list(outcome.test_statuses().values())) == (0, ["passed"] * 600), outcome.cell()["reason"]


def test_googletest_repeats_as_asked_and_a_failure_outside_a_test_counts(run, gtest_files):
    keys = {"runner": "gtest", "build": "chmod +x built", "parts": 1}
    config = suite("set-up", "./built --gtest_filter=C.*:D.* --gtest_repeat=3", **keys)
    outcome = run(config, gtest_files)
    assert outcome.test_statuses()["D.FailsThirdTime"] == "failed"
    assert "outside any test, sample.cpp:14: Failure" in outcome.cell()["reason"]


def test_a_command_that_fails_another_test_on_each_try_has_both_flaky(run):
    case = '<testcase name="{}"><failure/></testcase><testcase name="{}"/>'
    files = {f"{n}.xml": f"<testsuite>{case.format(*names)}</testsuite>" for n, names in enumerate(["ab", "ba"])}
    config = suite("s", "cp $(test -e out && echo 1 || echo 0).xml out; exit 1", results="out", retries=1)
    assert run(config, files).test_statuses() == {"a": "flaky", "b": "flaky"}


def test_junit_files_of_the_real_tools_are_read(run, gtest_files):
    tests = """
        import pytest
        def test_passes(): pass
        def test_fails(): raise ValueError("escape \\x1b and nul \\0")
        @pytest.mark.xfail
        def test_known(): assert False
    """
    flags = "--gtest_filter=A.*-*Crashes:*Hangs --gtest_output=xml:{output}/g.xml"
    config = suite("pytest", "python3 -m pytest --junitxml=p.xml", results="p.xml")
    config += suite("gtest", ["./built", *flags.split()], build="chmod +x built", results="{output}/g.xml")
    config += suite(
        "ctest", "ctest --test-dir out --timeout 3 --output-junit c.xml", build="cmake -B out", results="out/*.xml"
    )
    outcome = run(config, {"test_a.py": tests, **gtest_files, **CMAKE})
    assert list(outcome.test_statuses("pytest").values()) == ["passed", "failed", "xfailed"]
    assert outcome.tests("pytest")["test_a.test_fails"]["location"] == {"path": "test_a.py", "line": 3}
    assert outcome.test_statuses("gtest") == GTEST_STATUSES
    assert outcome.test_statuses("ctest") | {"hangs": "timed_out"} == CTEST_STATUSES
    assert outcome.test_statuses("ctest")["hangs"] in ("failed", "timed_out")  # Only a later CTest files the cause.


def test_files_as_people_save_them_read_like_clean_ones(run):
    nested = """<?xml version="1.0"?>\r
        <testsuites><testsuite name="outer"><testsuite name="inn\u00e9r">\r
        <testcase name="t" time="1,234.5"><system-out>\x1b[0m\x00</system-out></testcase><testcase name="t"/>\r
        </testsuite></testsuite></testsuites>"""
    report = '{"test_results": [{"name": "a", "status": "passed", "duration": NaN}, {"name": "b", "status": "error"}]}'
    files = {"utf-8-sig": nested.encode("utf-8-sig"), "utf-16": nested.encode("utf-16"), "gpucheck": report}
    outcome = run("".join(suite(name, f"cp {name} {name}.out", results=f"{name}.out") for name in files), files)
    for name in ("utf-8-sig", "utf-16"):
        found = [(test["name"], test["seconds"]) for test in outcome.cell(name)["tests"]]
        assert found == [("outer.inn\u00e9r.t", 1234.5), ("outer.inn\u00e9r.t (2)", 0)]
    assert outcome.test_statuses("gpucheck") == {"a": "passed", "b": "failed"}


def test_a_file_that_proves_nothing_is_never_a_pass(run):
    commands = {
        "missing": ("true", "error"),
        "stale": ("true", "error"),
        "cut short": ("head -c 40 stale.xml >'cut short.xml'", "error"),
        "empty": (": >empty.xml", "error"),
        "outside": ("ln -s /etc/passwd outside.xml", "error"),
        "no test": ("echo '<testsuites/>' >'no test.xml'", "not_tested"),
        "status 3": ("cp stale.xml 'status 3.xml'; exit 3", "failed"),
        "counts a failure": ("sed 's/name=.s./errors=\"1\"/' stale.xml >'counts a failure.xml'", "failed"),
    }
    config = "".join(suite(name, command, results=f"{name}.xml") for name, (command, _) in commands.items())
    outcome = run(config, {"stale.xml": PASSING})
    assert outcome.statuses == {name: status for name, (_, status) in commands.items()}
    for name in list(commands)[:-1]:
        assert name in outcome.cell(name)["reason"]


def test_a_command_has_its_build_variables_timeouts_and_artifacts(run, fleetctl):
    told = 'echo $FLEET_DEVICE $FLEET_ARCH $FLEET_DTYPE $WORD $(cat built) >"$FLEET_OUTPUT/told"'
    config = suite(
        "tells", told, build="echo $WORD >built", variables={"WORD": "hi"}, dtypes=["f16"], artifacts="{output}/*"
    )
    config += suite("slow", "sleep 600", test_timeout=0.5) + suite("fails", "exit 3")
    config += suite("unbuilt", "true", build="sleep 600", build_timeout=0.5) + suite("absent", "no-such-program")
    outcome = run(config, {})
    assert list(outcome.statuses.values()) == ["passed", "timed_out", "failed", "timed_out", "error"], outcome
    saved = Path(fleetctl.environment["FLEET_HOME"]) / "saved"
    (artifact,) = fleetctl("artifacts", outcome.json["id"], "--save", saved, "--json").json["artifacts"]
    assert Path(artifact["file"]).read_text() == "cpu cpu float16 hi hi\n"
