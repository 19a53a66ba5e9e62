"""Suites of unittest and of lit, whole and in parts."""

import pytest

from tests.support.configs import CPU_ONLY, suite

LIT = "python3 /usr/lib/llvm-19/build/utils/lit/lit.py"
CASES = """
    import ctypes, unittest
    class Kinds(unittest.TestCase):
        def test_crashes(self): ctypes.string_at(0)
        def test_fails(self):
            print("said aloud")
            self.assertEqual(1, 2)
        @unittest.skip("needs sm_90")
        def test_gated(self): pass
        @unittest.expectedFailure
        def test_known(self): self.fail()
        def test_passes(self): pass
        def test_sub(self):
            for n in range(2):
                with self.subTest(n): self.assertEqual(n, 0)
        @unittest.expectedFailure
        def test_surprise(self): pass
    class Setup(unittest.TestCase):
        @classmethod
        def setUpClass(cls): raise RuntimeError("no card")
        def test_a(self): pass
    class Teardown(unittest.TestCase):
        @classmethod
        def tearDownClass(cls): raise RuntimeError("a leak")
        def test_a(self): pass
"""
LIT_FILES = {
    "checks/lit.cfg": "import lit.formats\nconfig.name, config.suffixes = 'ir', ['.t']\n"
    "config.test_format = lit.formats.ShTest(True)",
    "checks/a+b.t": "RUN: true",
    "checks/fails.t": "RUN: echo 'error: no match' && false",
    "checks/gated.t": "REQUIRES: sm_90\nRUN: true",
    "checks/hangs.t": "RUN: sleep 600",
    "checks/known.t": "XFAIL: *\nRUN: false",
    "checks/sub/last.t": "RUN: true",
    "checks/unwanted.t": "RUN: false",
}


@pytest.fixture(params=["whole", "split"])
def submit(request, cluster, project):
    cluster.start_agent("a", "--device", "cpu", config="cpu_slots = 2")

    def submit(command, files, **keys):
        keys |= {"parts": 1} if request.param == "whole" else {"split": "tests"}
        folder = project({"fleet.toml": CPU_ONLY + suite("unit", command, **keys), **files})
        outcome = cluster.fleetctl("submit", folder, "--json")
        was_split = any(each["detail"].startswith("listed") for each in cluster.attempts(outcome.json["id"]))
        assert was_split == (request.param == "split")
        return {test["name"]: test for test in outcome.cell()["tests"]}

    return submit


def test_unittest_tells_of_each_test(submit):
    tests = submit("python3 -m unittest discover -v", {"test_a.py": CASES})
    assert {name.removeprefix("test_a."): test["status"] for name, test in tests.items()} == {
        "Kinds.test_crashes": "failed",
        "Kinds.test_fails": "failed",
        "Kinds.test_gated": "skipped",
        "Kinds.test_known": "xfailed",
        "Kinds.test_passes": "passed",
        "Kinds.test_sub": "failed",
        "Kinds.test_surprise": "failed",
        "Setup.test_a": "failed",
        "Teardown.test_a": "failed",
    }
    failed = tests["test_a.Kinds.test_fails"]
    assert (failed["message"], failed["output"]) == ("AssertionError: 1 != 2", "said aloud\n")
    assert failed["location"] == {"path": "test_a.py", "line": 6}


def test_a_module_that_unittest_cannot_load_is_not_green(run):
    files = {
        "test_fine.py": "import unittest\nclass A(unittest.TestCase):\n  def test_a(self): pass",
        "broken/test_b.py": "import absent",
        "test_skipped.py": "import unittest\nraise unittest.SkipTest('no GPU')",
    }
    config = suite("broken", "python3 -m unittest discover broken") + suite("skipped", "python3 -m unittest")
    outcome = run(config + suite("fine", "cd . && python3 -m unittest test_fine"), files)
    assert outcome.statuses == {"broken": "failed", "skipped": "not_tested", "fine": "passed"}, outcome


def test_lit_tells_of_each_test(submit):
    tests = submit(f"{LIT} -sv checks --filter-out unwanted", LIT_FILES, test_timeout=5)
    assert {name.removeprefix("ir :: "): test["status"] for name, test in tests.items()} == {
        "a+b.t": "passed",
        "fails.t": "failed",
        "gated.t": "skipped",
        "hangs.t": "timed_out",
        "known.t": "xfailed",
        "sub/last.t": "passed",
    }
    assert tests["ir :: fails.t"]["message"] == "error: no match"
    assert tests["ir :: fails.t"]["location"]["path"] == "checks/fails.t"
    assert "sm_90" in tests["ir :: gated.t"]["message"]
