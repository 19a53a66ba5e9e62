"""Tests that run behind make, tox or a script."""

from tests.support.configs import suite

TESTS = """
    import ctypes, os, subprocess, sys, pytest
    def test_fine(): pass
    def test_wrong():
        print("said aloud")
        assert False
    def test_crash(): ctypes.string_at(0)
    def test_once(): assert os.path.exists(mark := os.environ["FLEET_OUTPUT"] + "/mark") or open(mark, "w").close()
    def test_nested(): assert subprocess.run([sys.executable, "-m", "pytest", __file__, "-k", "wrong"]).returncode == 1
    @pytest.mark.skip(reason="needs CUDA")
    @pytest.mark.parametrize("n", range(3))
    def test_gated(n): pass
"""
PYTEST = "python3 -m pytest -p no:cacheprovider"
TOX = f"""
    [tox]
    skipsdist = true
    [testenv]
    sitepackages = true
    commands = {PYTEST} -k 'fine or gated'
"""


def test_pytest_is_seen_however_it_is_started(run):
    scripts = {
        "fine": (f"{PYTEST} -k 'fine or nested' >/dev/null", "passed"),
        "skips": (f"{PYTEST} -k 'fine or gated' >/dev/null", "not_tested"),
        "workers": (f"{PYTEST} -n 2 -k 'fine or gated' >/dev/null", "not_tested"),
        "swallowed": (f"{PYTEST} -k 'fine or wrong' || true", "failed"),
        "twice": (f"{PYTEST} -k wrong; {PYTEST} -k fine", "failed"),
        "crash": (f"{PYTEST} -k 'fine or crash'; {PYTEST} -k fine", "failed"),
        "later_step": (f"{PYTEST} -k fine && false", "failed"),
        "repeated": ("python3 -m pytest -k 'fine or once' || python3 -m pytest --lf", "passed"),
        "none": (f"{PYTEST} -k absent || true", "not_tested"),
        "own_path": (f"PYTHONPATH=src {PYTEST} -k 'fine or gated'", "not_tested"),
        "own_path_fine": (f"PYTHONPATH=src {PYTEST} -k fine", "passed"),
        "own_path_piped": (f"PYTHONPATH=src {PYTEST} -k wrong | cat", "failed"),
        "unseen_step": (f"PYTHONPATH=src {PYTEST} -k wrong; {PYTEST} -k fine", "failed"),
        "no_such_file": (f"{PYTEST} test_gone.py; {PYTEST} -k fine", "failed"),
        "bad_option": (f"{PYTEST} --gone; {PYTEST} -k fine", "failed"),
        "version": (f"{PYTEST} --version; {PYTEST} --co -q; {PYTEST} -k fine", "passed"),
        "only_lists": (f"{PYTEST} --collect-only", "not_tested"),
        "unittest": ("python3 -m unittest discover -p 'absent*.py' || true", "not_tested"),
    }
    files = {"test_a.py": TESTS, "tox.ini": TOX, "Makefile": f"pytest:\n\t{PYTEST} -k 'fine or wrong'\n"}
    files |= {f"{name}.sh": line for name, (line, _) in scripts.items()}
    config = "".join(suite(name, f"sh {name}.sh") for name in scripts)
    outcome = run(config + suite("make", "make pytest") + suite("tox", "tox -e py"), files)
    expected = {name: status for name, (_, status) in scripts.items()}
    assert outcome.statuses == expected | {"make": "failed", "tox": "not_tested"}, outcome
    assert outcome.test_statuses("fine") == {"test_fine": "passed", "test_nested": "passed"}
    assert outcome.test_statuses("make") == {"test_fine": "passed", "test_wrong": "failed"}
    assert outcome.test_statuses("repeated")["test_once"] == "flaky"
    assert outcome.test_statuses("crash")["test_crash"] == "failed"
    assert outcome.tests("make")["test_wrong"]["output"] == "said aloud\n"
    for name in ("tox", "workers"):
        assert outcome.tests(name)["test_gated[2]"]["message"] == "needs CUDA"


def test_an_installed_copy_passes_only_if_it_is_the_snapshots(run):
    files = {
        "src/pkg/__init__.py": "",
        "src/pkg/op.py": "RIGHT = False",
        "test_a.py": "import pkg.op\ndef test_a(): pass",
    }
    files["fresh.sh"] = f'cp -r src/pkg "$FLEET_OUTPUT" && PYTHONPATH="$PYTHONPATH:$FLEET_OUTPUT" {PYTEST}'
    files["stale.sh"] = files["fresh.sh"].replace("&&", '&& echo "RIGHT = True" >"$FLEET_OUTPUT/pkg/op.py" &&')
    outcome = run(suite("fresh", "sh fresh.sh") + suite("stale", "sh stale.sh"), files)
    assert outcome.statuses == {"fresh": "passed", "stale": "error"}, outcome
