"""Splitting a suite changes no verdict."""

import pytest

from tests.support.configs import CPU_ONLY, suite

SLOW = "import time, state\ndef test_slow(): time.sleep(1.5)\n"
SLOWER = SLOW.replace("1.5", "3")


@pytest.fixture
def submit(cluster, repository, request):
    for name in "ab":
        cluster.start_agent(name, "--device", "cpu", config="cpu_slots = 1\naccept_untrusted = true")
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
    pair = "own = {{}}\ndef test_fills(): own['key'] = {}\ndef test_reads(): assert own.setdefault('key', 3) == 3\n"
    many = "import pytest\n@pytest.mark.parametrize('n', range(state.count))\ndef test_many(n): pass"
    files = {"test_a.py": SLOW + pair.format(3), "test_b.py": SLOW + many, "state.py": "count = 9"}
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


@pytest.mark.parametrize("edited", ["test_b.py", "testing.py"])
def test_an_edit_that_leans_on_unseen_state_is_not_failed_by_the_split(submit, repository, edited):
    files = {
        "test_a.py": SLOWER + "import ctypes\ndef test_fills(): ctypes.CDLL(None).umask(0o077)",
        "test_b.py": SLOWER + "import os, testing\ndef test_reads(): assert testing.given() and True",
        "testing.py": "import os\ndef given(): return True",
    }
    assert statuses(submit(files), submit({})) == [("passed", False), ("passed", True)]
    repository.commit({})
    cell, was_split = submit({edited: files[edited].replace("True", "os.umask(0o077) == 0o077")}, "--base=HEAD")
    assert (cell["status"], was_split, cell["survey"]["order"]) == ("passed", True, "matters"), cell


def test_new_state_brings_the_parts_together_until_it_is_known_to_do_no_harm(submit, cluster):
    def parts_of(cell):
        run = max(each["id"] for each in cluster.get("/runs")["runs"])
        return cell["status"], len(cluster.attempts(run)) - 1

    reads = SLOW + "def test_reads(): assert state.cache.get('key') is None"
    assert statuses(submit({"test_a.py": SLOW, "test_b.py": reads})) == [("passed", False)]
    assert parts_of(submit({"test_a.py": SLOW + "def test_fills(): state.cache['other'] = 1"})[0]) == ("passed", 3)
    assert parts_of(submit({"kernel.py": ""})[0]) == ("passed", 2)
    cell, was_split = submit({"test_a.py": SLOW + "def test_fills(): state.cache['key'] = 1"})
    assert (cell["status"], was_split) == ("failed", False), cell


def test_a_change_to_the_module_that_holds_state_is_not_split(submit):
    scale = "cache = {}\ndef scale(x, by): return x * cache.setdefault(KEY, by)"
    files = {f"test_{n}.py": SLOW + f"def test_it(): assert state.scale(1, {n}) == {n}" for n in (2, 3)}
    assert statuses(submit(files | {"state.py": scale.replace("KEY", "by")})) == [("passed", False)]
    assert statuses(submit({"state.py": scale.replace("KEY", "x")})) == [("failed", False)]


def test_a_kernel_that_begins_to_leave_a_setting_fails_another_parts_test(submit):
    files = {
        "kernel.py": "def run(): pass",
        "test_a.py": SLOW + "import kernel\ndef test_runs(): kernel.run()",
        "test_b.py": SLOW + "import os\ndef test_reads(): assert 'FAST' not in os.environ",
    }
    assert statuses(submit(files)) == [("passed", False)]
    cell, was_split = submit({"kernel.py": "import os\ndef run(): os.environ['FAST'] = '1'"})
    assert (cell["status"], was_split, cell["survey"]["order"]) == ("failed", True, "matters"), cell


@pytest.mark.parametrize(
    ("place", "flags"),
    [
        ("made", []),
        ("~/made", []),
        ("/tmp/made", []),
        ("made", ["--untrusted"]),
        ("made", ["--set", "suites.unit.artifacts=['*.log']"]),
    ],
)
def test_a_file_that_one_part_begins_to_leave_for_another_brings_them_together(submit, place, flags):
    start = f"{SLOW}import os\nPLACE = os.path.expanduser('{place}')\n"
    assert statuses(submit({"test_a.py": SLOW, "test_b.py": SLOW})) == [("passed", False)]
    files = {
        "test_a.py": start + "def test_leaves(): open(PLACE, 'w').close()",
        "test_b.py": start + "def test_asks(): assert not os.path.exists(PLACE)",
    }
    cell, was_split = submit(files, *flags)
    assert (cell["status"], was_split, cell["survey"]["order"]) == ("failed", True, "matters"), cell


@pytest.mark.parametrize(
    ("leaves", "needs_none"),
    [
        ("open('s', 'x')", "open('s', 'x'); os.remove('s')"),
        ("os.makedirs('d', exist_ok=True)", "os.mkdir('d'); os.rmdir('d')"),
    ],
    ids=["file", "folder"],
)
def test_making_what_must_not_be_there_yet_is_a_use_of_it(submit, leaves, needs_none):
    assert statuses(submit({"test_a.py": SLOW, "test_b.py": SLOW})) == [("passed", False)]
    bodies = {"test_a.py": leaves, "test_b.py": needs_none}
    cell, was_split = submit({name: f"{SLOW}import os\ndef test_it(): {body}" for name, body in bodies.items()})
    assert (cell["status"], was_split, cell["survey"]["order"]) == ("failed", True, "matters"), cell


def test_a_later_tests_file_does_not_fail_an_earlier_one_that_runs_beside_it(cluster, project):
    cluster.start_agent("all", "--device", "cpu", config="cpu_slots = 3")
    config = CPU_ONLY + '[project]\nname = "beside"\n[build]\ncommand = "true"\n' + suite("unit")
    folder = project({"fleet.toml": config, "state.py": "", "test_a.py": SLOW, "test_b.py": SLOW})
    assert cluster.fleetctl("submit", folder).code == 0
    # It keeps the built tree in use until the file has been left twice.
    config += suite("holds", "until grep -qs xx ~/.nv/times; do sleep 0.1; done")
    asks = SLOW + "import os\ndef test_asks(): assert not os.path.exists('made')"
    leaves = "import os\ndef test_leaves(): open('made', 'w').close(); os.system('printf x >>~/.nv/times')\n"
    project({"fleet.toml": config, "test_a.py": asks, "test_b.py": leaves + SLOW})
    cells = {cell["op"]: cell for cell in cluster.fleetctl("submit", folder, "--json").json["cells"]}
    cell = cells["unit"]
    assert (cell["status"], cell["findings"], cell["survey"]["order"]) == ("passed", [], "matters"), cell
