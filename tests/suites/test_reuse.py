"""Verdicts are reused when, and only when, nothing that they rest on has changed."""

import pytest

from tests.support.configs import CPU_ONLY, op, suite, timed_op
from tests.support.programs import write_files

KERNELS = """
    import json, pathlib
    FACTOR = 2
    OFFSET = 1
    def helper(x): return x + 0
    def double(x): return FACTOR * helper(x)
    def shift(x): return x + OFFSET
    def scale(x): return x * json.loads(pathlib.Path("factor.json").read_text())
"""
FILES = {
    "kernels.py": KERNELS,
    "factor.json": "3",
    "README.md": "Kernels",
    "refs.py": "def double(x): return x + x\ndef shift(x): return 1 + x\ndef scale(x): return 3 * x\n",
    "test_double.py": "from kernels import double\ndef test_double(): assert double(2) == 4",
    "test_shift.py": "import kernels\ndef test_shift(): assert kernels.shift(2) == 3",
    "test_scale.py": "from kernels import scale\ndef test_scale(): assert scale(2) == 6",
}
# A file that comes and goes on the developer's PATH, as a version manager's lock does, is a change of the machine.
STEADY = {"PATH": "/usr/bin:/bin"}
NAMES = {"double", "shift", "scale"}
OPS = "".join(op(name, module=f"kernels:{name}", reference=f"refs:{name}") for name in sorted(NAMES))


@pytest.fixture
def rerun(fleetctl, project, tmp_path):
    """Writes some files over those before, and runs with --reuse. The project is no other test's."""

    def rerun(files, *flags, config=None, env=None):
        if config is not None:
            files = files | {"fleet.toml": f'[project]\nname = "{tmp_path.name}"\n{CPU_ONLY}{config}'}
        return fleetctl("run", project(files), "--json", *(flags or ["--reuse"]), env=STEADY | (env or {}))

    return rerun


def ran(outcome):
    """The ops and tests that were not reused."""
    cells = outcome.json["cells"]
    items = [test for cell in cells for test in cell["tests"]] or cells
    return {each.get("op") or each["name"].rpartition("::test_")[2] for each in items if each["reused_from"] is None}


@pytest.mark.parametrize("config", [OPS, suite("unit")], ids=["ops", "suite"])
def test_only_what_a_change_reaches_runs_again(rerun, config):
    first = rerun(FILES, "--event=manual", config=config)
    assert (first.code, ran(first)) == (0, NAMES), first
    same = rerun({"README.md": "Fast kernels"})
    assert {cell["reused_from"] for cell in same.json["cells"]} == {first.json["id"]}, same
    assert f"reused from run {first.json['id']}" in same.err
    assert ran(rerun({"kernels.py": "# A remark\n" + KERNELS.replace("\n    ", "\n")})) == set()
    for name, change in (
        ("double", {"kernels.py": KERNELS.replace("x + 0", "x + 1")}),
        ("shift", {"kernels.py": KERNELS.replace("OFFSET = 1", "OFFSET = 2")}),
        ("scale", {"factor.json": "4"}),
    ):
        assert rerun(FILES).code == 0
        broken = rerun(change)
        assert (broken.code, ran(broken)) == (1, {name}), broken
        again = rerun({})
        assert (again.code, ran(again)) == (1, {name}), again


@pytest.mark.parametrize("config", [OPS, suite("unit")], ids=["ops", "suite"])
def test_a_module_that_no_longer_imports_fails_though_no_function_has_changed(rerun, config):
    assert rerun(FILES, config=config).code == 0
    outcome = rerun({"kernels.py": KERNELS + "    UNUSED = 1 / 0\n"})
    assert outcome.code == 1, outcome
    assert [cell for cell in outcome.json["cells"] if cell["status"] == "passed"] == []


def test_what_native_code_reads_counts_and_a_child_process_rests_on_everything(rerun):
    files = {
        "weights.bin": "7",
        "notes.txt": "a",
        "test_native.py": """
            import ctypes
            def test_native():
                libc, byte = ctypes.CDLL(None), ctypes.create_string_buffer(1)
                libc.read(libc.open(b"weights.bin", 0), byte, 1)
                assert byte.raw == b"7"
        """,
        "test_child.py": "import subprocess\ndef test_child(): subprocess.run(['true'], check=True)",
    }
    assert rerun(files, config=suite("unit")).code == 0
    assert ran(rerun({"notes.txt": "b"})) == {"child"}
    outcome = rerun({"weights.bin": "8"})
    assert outcome.test_statuses()["test_native"] == "failed", outcome


@pytest.mark.parametrize(
    ("names", "change"),
    [
        ("[each.name for each in pkgutil.iter_modules(['plugins'])]", {"plugins/z/__init__.py": "OVERRIDE"}),
        ("open('enabled.txt').read().split()", {"enabled.txt": "a extra.z"}),
    ],
)
def test_a_plugin_that_is_found_anew_counts(rerun, names, change):
    loader = f"import importlib, pkgutil\nALL = {{}}\nfor name in {names}: importlib.import_module('plugins.' + name)"
    override = "import registry\nregistry.ALL['f'] = 2"
    files = {
        "registry.py": loader,
        "enabled.txt": "a",
        "plugins/a.py": "import registry\nregistry.ALL['f'] = 1",
        "plugins/extra/z.py": override,
        "test_f.py": "import registry\ndef test_f(): assert registry.ALL['f'] == 1",
    }
    assert rerun(files, config=suite("unit")).code == 0
    assert rerun({path: text.replace("OVERRIDE", override) for path, text in change.items()}).code == 1


def test_what_is_only_asked_about_counts(rerun, tmp_path):
    asks = {
        "size": "os.path.getsize('notes.md') == 1",
        "absent": "not pathlib.Path('added.py').exists()",
        "module": "not importlib.util.find_spec('fast')",
        "source": "'# old' in inspect.getsource(kernels.f)",
        "outside": "not os.path.exists(os.path.expanduser('~/.cache/pip/mark'))",
        "unmoved": "not os.path.exists('other.md')",
    }
    start = "import importlib.util, inspect, os, pathlib, kernels\n"
    files = {f"test_{name}.py": f"{start}def test_{name}(): assert {ask}" for name, ask in asks.items()}
    config = suite("unit") + suite("marker", ["sh", "-c", "touch ~/.cache/pip/mark"])
    assert rerun(files | {"notes.md": "a", "kernels.py": "def f(): pass # old"}, "--op=unit", config=config).code == 0
    changes = {"notes.md": "ab", "added.py": "", "fast.py": "", "kernels.py": "def f(): pass # new"}
    outcome = rerun(changes, "--reuse", "--op=unit")
    assert ran(outcome) == set(asks) - {"outside", "unmoved"}, outcome
    assert rerun({}, "--op=marker").code == 0
    assert rerun({}, "--reuse", "--op=unit").test_statuses()["test_outside"] == "failed"


def test_the_log_says_why_nothing_is_reused(rerun, fleetctl):
    first = rerun(FILES | {"conftest.py": ""}, config=suite("unit")).json["id"]
    assert ran(rerun({".github/workflows/lint.yml": ""})) == set()
    assert ran(rerun({"conftest.py": "def pytest_runtest_setup(): pass"})) == NAMES
    assert f"no verdict of run {first} is reused: conftest.py has changed" in fleetctl("logs").out


def test_a_built_library_counts_by_what_it_holds(rerun):
    files = {
        "k.c": "int answer(void) { return 42; }",
        "test_k.py": "import ctypes\ndef test_k(): assert ctypes.CDLL('./libk.so').answer() == 42",
    }
    assert rerun(files, config=suite("unit", build="cc -shared -o libk.so k.c")).code == 0
    assert ran(rerun({"k.c": "/* The answer */ " + files["k.c"]})) == set()
    assert rerun({"k.c": "int answer(void) { return 41; }"}).code == 1


def test_the_machines_packages_and_the_configs_variables_count(rerun, fleetctl, tmp_path):
    site = write_files(tmp_path / "lib/site-packages", {"library/__init__.py": "ANSWER = 42"})
    environment = {"PYTHONPATH": str(site)}
    tests = "import library, os\ndef test_a(): assert library.ANSWER == int(os.environ['WANTED'])"
    assert rerun({"test_a.py": tests}, config=suite("unit", variables={"WANTED": "42"}), env=environment).code == 0
    assert ran(rerun({}, env=environment)) == set()
    assert rerun({}, "--reuse", "--set", "suites.unit.variables.WANTED=41", env=environment).code == 1
    assert rerun({"README.md": ""}, env=environment).code == 0
    assert ran(rerun({}, env=environment)) == set()
    write_files(site, {"library/__init__.py": "ANSWER = 43"})
    assert rerun({}, env=environment).code == 1
    assert f"the machine's {site}/library has changed" in fleetctl("logs").out


def test_a_variable_before_pytest_does_not_keep_its_tests_from_being_reused(rerun):
    assert rerun(FILES, config=suite("unit", "MODE=fast python3 -m pytest")).code == 0
    broken = rerun({"factor.json": "4"})
    assert (broken.code, ran(broken)) == (1, {"scale"}), broken
    assert ran(rerun({}, config=suite("unit", "MODE=slow python3 -m pytest"))) == NAMES


def test_a_plain_command_is_reused_only_for_the_same_snapshot(rerun):
    first = rerun({"a.txt": "a"}, config=suite("check", "test -s a.txt"))
    assert rerun({}).cell()["reused_from"] == first.json["id"]
    assert rerun({"README.md": "New"}).cell()["reused_from"] is None


def test_flaky_tests_and_benchmarks_are_never_reused(rerun):
    flaky = """
        import os, pathlib
        def test_flaky():
            mark = pathlib.Path.home() / ".nv/has-failed"
            assert mark.exists() or mark.touch()
    """
    timed = timed_op("double", module="kernels:double", reference="refs:double")
    first = rerun(FILES | {"test_flaky.py": flaky}, config=suite("unit", retries=1) + timed)
    assert first.test_statuses("unit")["test_flaky"] == "flaky", first
    for _ in range(2):
        outcome = rerun({})
        assert outcome.cell("double")["reused_from"] is None
        assert [name for name, test in outcome.tests("unit").items() if not test["reused_from"]] == ["test_flaky"]


def test_a_test_that_needs_a_reused_one_before_it_does_not_fail_for_that(rerun):
    files = {
        "test_a.py": "import os\ndef test_a(): os.environ['READY'] = '1'",
        "test_b.py": "import os\ndef test_b(): assert os.environ['READY']",
    }
    assert rerun(files, config=suite("unit")).code == 0
    outcome = rerun({"test_b.py": files["test_b.py"] + " == '1'"})
    assert outcome.code == 0, outcome


WRITERS = {
    "python": ("'state'", "pathlib.Path(PLACE).write_text(WORD)"),
    "native": ("'state'", "libc.write(libc.creat(PLACE.encode(), 0o644), WORD.encode(), 4)"),
    "shared_temporary": ("folder / 'state'", "(PLACE).write_text(WORD)"),
}
SHARED_FOLDER = """
    import pytest
    @pytest.fixture(scope="session")
    def folder(tmp_path_factory):
        ((made := tmp_path_factory.mktemp("shared")) / "weights").write_text("1")
        return made
"""


@pytest.mark.parametrize(("place", "writer"), WRITERS.values(), ids=WRITERS)
def test_a_test_that_reads_what_another_leaves_runs_with_it(rerun, place, writer):
    start = "import ctypes, pathlib\nlibc, WORD = ctypes.CDLL(None), 'good'\n"
    writes = f"{start}def test_a(folder): {writer.replace('PLACE', place)}"
    reads = f"def test_b(folder): assert open({place}).read() == 'good'"
    first = rerun({"conftest.py": SHARED_FOLDER, "test_a.py": writes, "test_b.py": reads}, config=suite("unit"))
    assert (first.code, first.cell()["survey"]["order"]) == (0, "matters"), first
    assert rerun({"test_a.py": writes.replace("good", "evil")}).test_statuses()["test_b"] == "failed"


def test_tests_that_keep_their_files_to_themselves_are_reused(rerun):
    files = {
        "conftest.py": SHARED_FOLDER,
        "test_a.py": "def test_a(folder): assert (folder / 'weights').read_text()",
        "test_b.py": "def test_b(folder, tmp_path): (tmp_path / 'x').write_text((folder / 'weights').read_text())",
        "test_c.py": "import os\ndef test_c(): open('x', 'w').close(); open('x').read(); os.remove('x')",
        "test_d.py": "import tempfile\ndef test_d():\n  with tempfile.TemporaryDirectory() as d: open(d + '/x', 'w')",
        "test_f.py": "import shutil\ndef test_f(tmp_path): (tmp_path / 'x').touch(); shutil.rmtree(tmp_path)",
    }
    assert rerun(files, config=suite("unit")).cell()["survey"]["order"] == "harmless"
    assert ran(rerun({"test_e.py": "def test_e(): pass"})) == {"e"}


@pytest.mark.parametrize(
    "deed",
    ["shutil.rmtree('golden')", "os.system('echo 2 > golden/a')", "(folder / 'weights').write_text('2')"],
    ids=["removes", "by_a_child", "in_a_shared_temporary"],
)
def test_a_test_that_begins_to_spoil_anothers_file_fails_that_one(rerun, deed):
    reads = "def test_b(folder): assert open('golden/a').read() == (folder / 'weights').read_text()"
    files = {"conftest.py": SHARED_FOLDER, "golden/a": "1", "test_a.py": "def test_a(): pass", "test_b.py": reads}
    assert rerun(files, config=suite("unit")).code == 0
    spoils = f"import os, shutil, time\ndef test_a(folder): time.sleep(0.03); {deed}"
    assert rerun({"test_a.py": spoils}).test_statuses()["test_b"] == "failed"


def test_what_native_code_writes_right_after_a_modules_fixture_is_the_tests_doing(rerun):
    start = "import ctypes, pytest\n@pytest.fixture(scope='module')\ndef libc(): return ctypes.CDLL(None)\n"
    files = {"golden": "1", "test_a.py": start + "def test_a(libc): pass"}
    assert rerun(files | {"test_b.py": "def test_b(): assert open('golden').read()"}, config=suite("unit")).code == 0
    spoils = start + "def test_a(libc): libc.truncate(b'golden', 0)"
    assert rerun({"test_a.py": spoils}).test_statuses()["test_b"] == "failed"


def test_a_file_that_a_reused_test_left_is_there_for_a_test_that_begins_to_ask_for_it(rerun):
    files = {"test_a.py": "def test_a(): open('cache', 'w').close()", "test_b.py": "def test_b(): pass"}
    assert rerun(files, config=suite("unit")).code == 0
    outcome = rerun({"test_b.py": "import os\ndef test_b(): assert not os.path.exists('cache')"})
    assert outcome.test_statuses()["test_b"] == "failed", outcome


def test_reused_tests_run_after_one_that_begins_to_leave_a_file_which_they_use(cluster, project):
    agent = cluster.start_agent("a", "--device", "cpu", config="cpu_slots = 2", env=STEADY)
    asks = "import os\ndef test_NAME(): assert open('golden').read() == '1' and not os.path.exists('override')"
    files = {f"test_{name}.py": asks.replace("NAME", name) for name in "ac"}
    for name, split in (("golden", "files"), ("override", "tests")):
        config = f'[project]\nname = "{name}"\n{CPU_ONLY}{suite("unit", split=split)}'
        folder = project(files | {"fleet.toml": config, "golden": "1", "test_b.py": "def test_b(): pass"})
        assert cluster.fleetctl("submit", folder).code == 0
        project({"test_b.py": f"def test_b(): open('{name}', 'w').write('2')"})
        outcome = cluster.fleetctl("submit", folder, "--json", "--reuse")
        assert (outcome.code, ran(outcome)) == (1, {"b", "c"}), agent.log.read_text()
        assert outcome.test_statuses() == {"test_a": "passed", "test_b": "passed", "test_c": "failed"}


def test_pull_requests_reuse_and_a_push_runs_everything_and_counts_what_reuse_would_miss(rerun):
    asks = "ctypes.CDLL(None).access(os.path.expanduser(b'~/.cache/pip/broken'), 0)"
    tests = f"import ctypes, os\ndef test_a(): assert {asks}"
    assert rerun({"test_a.py": tests}, "--event=push", config=suite("unit")).code == 0
    assert ran(rerun({}, "--event=pull_request")) == set()
    assert ran(rerun({}, "--event=pull_request", "--no-reuse")) == {"a"}
    assert ran(rerun({}, "--event=pull_request", "--set=ci.reuse=false")) == {"a"}
    assert ran(rerun({}, "--event=merge_group", "--reuse")) == {"a"}
    breaker = suite("breaker", ["sh", "-c", "touch ~/.cache/pip/broken"])
    assert rerun({}, "--op=breaker", config=suite("unit") + breaker).code == 0
    missed = rerun({}, "--event=push", "--op=unit")
    assert (missed.code, missed.cell()["missed_by_reuse"]) == (1, 1), missed
    assert rerun({}, "--event=pull_request", "--op=unit").code == 1


def test_split_suites_and_other_agents_reuse_but_nothing_of_an_untrusted_run(cluster, project):
    def submit(files, *flags):
        return cluster.fleetctl("submit", project(files), "--json", "--reuse", *flags)

    config = "cpu_slots = 2\naccept_untrusted = true\n"
    agent = cluster.start_agent("a", "--device", "cpu", config=config, env=STEADY)
    assert submit(FILES | {"fleet.toml": CPU_ONLY + suite("unit", split="tests")}, "--untrusted").code == 0
    trusted = submit({})
    assert (trusted.code, ran(trusted)) == (0, NAMES), trusted
    agent.stop()
    cluster.start_agent("b", "--device", "cpu", config=config, env=STEADY)
    assert ran(submit({})) == set(), cluster.fleetctl("logs").out
    outcome = submit({"kernels.py": KERNELS.replace("x + 0", "0 + x")})
    assert (outcome.code, ran(outcome), outcome.cell()["cases"]) == (0, {"double"}, 3), outcome
    assert ran(submit({})) == set()


def test_what_failed_lately_runs_first_and_a_failure_is_told_before_its_suite_ends(cluster, project):
    agent = cluster.start_agent("a", "--device", "cpu", config="cpu_slots = 1")
    ops = "".join(op(name, module="kernels:double", reference="refs:double") for name in "abc")
    config = CPU_ONLY + "[ci]\nparallel_jobs = 1\n" + ops + op("z", module="kernels:shift", reference="refs:double")
    folder = project(FILES | {"fleet.toml": config})
    assert cluster.await_run(cluster.submit(folder)).code == 1
    run = cluster.submit(folder)
    cluster.await_run(run)
    assert cluster.attempts(run)[0]["op"] == "z"

    waits = """
        import pathlib, time
        def test_a(): assert 0
        def test_b():
            while not (pathlib.Path.home() / ".nv/go").exists(): time.sleep(0.05)
    """
    folder = project({"fleet.toml": CPU_ONLY + suite("slow", "python3 -m pytest w.py"), "w.py": waits})
    process = cluster.fleetctl.start("submit", folder)
    told = next(line for line in process.stdout if line.startswith("failing"))
    assert told.split() == ["failing", "slow", "float32", "cpu:", "w.py::test_a"]
    (agent.lasting / "go").touch()
    assert cluster.fleetctl.finish(process).code == 1


SETTINGS = "class Settings: tile = 16\nsettings = Settings()\ndef widen(given): given.tile *= 2"
READS_TILE = "from kernels import settings\ndef test_b(): assert settings.tile == 16"
WIDENS_TILE = "from kernels import settings, widen\ndef test_a(): widen(settings)"


@pytest.mark.parametrize("edited", ["test_a.py", "test_b.py"])
def test_what_one_file_leaves_in_memory_fails_another_whichever_is_edited(rerun, edited):
    files = {"kernels.py": SETTINGS, "test_a.py": WIDENS_TILE, "test_b.py": READS_TILE}
    idle = {edited: "def test_idle(): pass", "test_0.py": "def test_0(): pass"}
    assert rerun(files | idle, config=suite("unit")).code == 0
    outcome = rerun(files)
    assert (outcome.test_statuses()["test_b"], "0" in ran(outcome)) == ("failed", False), outcome
    assert rerun({}).test_statuses()["test_b"] == "failed"


def test_a_failure_does_not_go_away_since_the_file_that_causes_it_is_reused(rerun):
    spoils = "import ctypes\ndef test_a(): ctypes.CDLL(None).umask(0o077)"
    files = {"test_a.py": "def test_a(): pass", "test_b.py": "import os\ndef test_b(): assert os.umask(0o077) != 0o077"}
    assert rerun(files, config=suite("unit")).code == 0
    assert rerun({"test_a.py": spoils}, "--no-reuse").code == 1
    assert [rerun({}).test_statuses()["test_b"] for _ in range(2)] == ["failed"] * 2
