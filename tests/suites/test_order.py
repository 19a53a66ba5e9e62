"""Splitting a suite changes no verdict."""

import pytest

from tests.support.configs import CPU_ONLY, suite

SLOW = "import time, state\ndef test_slow(): time.sleep(1.5)\n"


@pytest.fixture
def submit(cluster, repository, request):
    for name in "ab":
        cluster.start_agent(name, "--device", "cpu", config="cpu_slots = 1")
    config = CPU_ONLY + f'[project]\nname = "{request.node.name}"\n' + suite("unit")
    repository.commit({"fleet.toml": config, "state.py": "cache = {}"})

    def submit(files, *flags):
        """The cell, and whether it was split."""
        repository.write(files)
        outcome = cluster.fleetctl("submit", repository.folder, "--json", *flags)
        return outcome.cell(), any(each["detail"].startswith("listed") for each in cluster.attempts(outcome.json["id"]))

    return submit


def statuses(*runs):
    return [(cell["status"], was_split) for cell, was_split in runs]


def test_a_failure_that_needs_another_file_keeps_the_suite_whole(submit):
    files = {
        "test_a.py": SLOW + "def test_fills(): state.cache['key'] = 2",
        "test_b.py": SLOW + "def test_reads(): assert state.cache.setdefault('key', 3) == 3",
    }
    first, second = submit(files), submit({})
    assert statuses(first, second) == [("failed", False)] * 2
    assert first[0]["survey"]["order"] == "matters"


def test_files_stay_together_in_parts_which_count_the_base(submit, repository):
    pair = "def test_fills(): state.cache['key'] = {}\ndef test_reads(): assert state.cache.setdefault('key', 3) == 3\n"
    many = "import pytest\n@pytest.mark.parametrize('n', range(state.count))\ndef test_many(n): pass"
    files = {"test_a.py": SLOW + pair.format(3), "test_b.py": SLOW + many, "state.py": "cache, count = {}, 9"}
    assert statuses(submit(files), submit({"test_a.py": SLOW + pair.format(2)})) == [
        ("passed", False),
        ("failed", True),
    ]
    repository.commit({"test_a.py": SLOW, "state.py": "count = 20"})
    cell, was_split = submit({"state.py": "count = 12"}, "--base", "HEAD")
    assert (cell["status"], was_split, "the base ran 22" in cell["reason"]) == ("not_tested", True, True), cell


def test_a_suite_that_fails_by_itself_is_split(submit):
    files = {"test_a.py": SLOW, "test_b.py": SLOW + "def test_wrong(): assert False"}
    assert statuses(submit(files), submit({})) == [("failed", False), ("failed", True)]


def test_a_test_that_leans_on_another_file_is_not_failed_by_the_split(submit):
    files = {
        "test_a.py": SLOW + "def test_fills(): state.cache['key'] = 2",
        "test_b.py": SLOW + "def test_reads(): assert state.cache",
    }
    assert statuses(submit(files), submit({}), submit({})) == [("passed", False), ("passed", True), ("passed", False)]


def test_an_edit_that_leans_on_another_file_is_not_failed_by_the_split(submit, repository):
    reads = SLOW + "def test_reads(): assert {}"
    files = {"test_a.py": SLOW + "def test_fills(): state.cache['key'] = 2", "test_b.py": reads.format(1)}
    assert statuses(submit(files), submit({})) == [("passed", False), ("passed", True)]
    repository.commit({})
    assert statuses(submit({"test_b.py": reads.format("state.cache")}, "--base=HEAD")) == [("passed", True)]


def test_a_new_leftover_that_fails_another_parts_test_is_seen_at_once(submit):
    reads = "def test_reads(): assert open('golden').read() == '4'"
    assert statuses(submit({"golden": "4", "test_a.py": SLOW, "test_b.py": SLOW + reads})) == [("passed", False)]
    spoils = submit({"test_a.py": SLOW + "def test_spoils(): open('golden', 'w').write('6')"})
    assert statuses(spoils, submit({})) == [("failed", True), ("failed", False)]
    assert "a test now leaves golden, after which these fail: test_b.py::test_reads" in spoils[0]["reason"]
