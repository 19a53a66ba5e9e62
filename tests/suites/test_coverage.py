"""A suite that has run too few of its tests is not green."""

import pytest

from tests.support.configs import CPU_ONLY, suite
from tests.support.schemas import validate

SOME_SKIP = """
    import pytest
    @pytest.mark.parametrize("n", range(3))
    def test_host(n): pass
    @pytest.mark.{}
    @pytest.mark.parametrize("n", range({}))
    def test_kernel(n): assert False
"""
SKIP = 'skipif(True, reason="needs sm_90")'
BY_PRODUCT = """
    import pytest, kernels
    @pytest.mark.parametrize("n", range(kernels.SHAPES))
    def test_shape(n): pass
    @pytest.mark.skipif(not kernels.BUILT, reason="no extension")
    @pytest.mark.parametrize("n", range(5))
    def test_extension(n): pass
    @pytest.mark.skip
    @pytest.mark.parametrize("n", range(3))
    def test_never(n): pass
"""
OTHERS = "import pytest, test_sizes\n@pytest.mark.parametrize('n', test_sizes.ALL)\ndef test_other(n): pass"


def test_most_tests_must_prove_something_unless_the_config_expects_otherwise(run):
    files = {
        "test_half.py": SOME_SKIP.format(SKIP, 3),
        "test_most.py": SOME_SKIP.format(SKIP, 4),
        "test_xfail.py": SOME_SKIP.format("xfail", 4),
        "test_module.py": "import pytest\npytest.importorskip('absent')",
        "hook/test_hook.py": SOME_SKIP.format("gpu", 4),
        "hook/conftest.py": "def pytest_collection_modifyitems(items): del items[3:]",
    }
    cases = {
        "half": ("test_half.py", [], "passed"),
        "most": ("test_most.py", [], "not_tested"),
        "xfail": ("test_xfail.py", [], "not_tested"),
        "hook": ("hook", [], "not_tested"),
        "module": ("test_module.py test_half.py -k host", [], "not_tested"),
        "by_reason": ("test_most.py", ["needs sm_*"], "passed"),
        "by_name": ("test_most.py", ["test_most.py::test_kernel"], "passed"),
        "by_file": ("test_module.py test_half.py -k host", ["test_module.py"], "passed"),
        "other_reason": ("test_most.py", ["needs sm_100"], "not_tested"),
        "nothing": ("test_most.py -k kernel", ["*"], "unsupported"),
        "deselected": ("test_most.py -k host", [], "passed"),
    }
    config = "".join(
        suite(name, f"python3 -m pytest {words}", expected_skips=expected)
        for name, (words, expected, _) in cases.items()
    )
    outcome = run(config, files)
    validate(outcome.json, "report.schema.json")
    assert outcome.statuses == {name: status for name, (*_, status) in cases.items()}, outcome
    assert "4 of 7: needs sm_90 (4)" in outcome.cell("most")["reason"]
    assert outcome.cell("deselected")["notes"] == ["its command deselects 4 tests"]


def test_the_report_names_what_ran_nowhere(run):
    files = {
        "tests/test_a.py": """
            import os, pytest
            def test_always(): pass
            def test_as_well(): pass
            @pytest.mark.skipif(os.environ["FLEET_DTYPE"] == "float16", reason="")
            def test_somewhere(): pass
            @pytest.mark.skip
            def test_nowhere(): pass
            def test_slow(): pass
            def test_slowest(): pass
        """,
        "tests/test_misnamed.py": "def check_it(): pass",
        "more/kernel_test.py": "def test_it(): pass",
        "test_script.py": "",
    }
    config = suite("unit", "python3 -m pytest tests -k 'not slow'", dtypes=["float16", "float32"])
    config += suite("slow", "python3 -m pytest tests/test_a.py::test_slow") + suite("script", "python3 test_script.py")
    assert run(config, files).json["untested"] == {
        "tests": ["unit: tests/test_a.py::test_nowhere", "unit: tests/test_a.py::test_slowest"],
        "test_count": 2,
        "files": ["more/kernel_test.py", "tests/test_misnamed.py"],
    }


@pytest.fixture
def change(fleetctl, repository, request):
    def config(**keys):
        return CPU_ONLY + f'[project]\nname = "{request.node.name}"\n' + suite("unit", **keys)

    repository.commit(
        {
            "fleet.toml": config(),
            "kernels.py": "SHAPES, BUILT = 10, True",
            "test_a.py": BY_PRODUCT,
            "test_b.py": OTHERS,
            "sizes/test_sizes.py": "ALL = range(5)",
            "conftest.py": "import sys; sys.path.append('sizes')",
        }
    )

    def change(files, *flags, **keys):
        repository.write({"fleet.toml": config(**keys), **files})
        return fleetctl("run", repository.folder, "--json", *flags).cell()

    return change


@pytest.mark.parametrize("flags", [(), ("--base", "HEAD")], ids=["history", "base"])
def test_tests_that_vanish_make_a_run_incomplete(change, flags):
    if not flags:
        assert change({})["cases"] == 20
    for product, lost in (("4, True", "test_shape[4]"), ("10, False", "test_extension[0]")):
        cell = change({"kernels.py": f"SHAPES, BUILT = {product}"}, *flags)
        assert (cell["status"], f"does not remove test_a.py::{lost}" in cell["reason"]) == ("not_tested", True), cell
    assert change({}, *flags)["status"] == "not_tested"
    assert change({}, *flags, expected_skips=["no extension"])["status"] == "passed"


def test_what_the_change_removes_and_a_small_loss_do_not_count(change):
    assert change({"kernels.py": "SHAPES, BUILT = 9, True"}, "--base", "HEAD")["status"] == "passed"
    assert change({"sizes/test_sizes.py": "ALL = [1]"})["status"] == "passed"
    assert change({"test_a.py": "def test_one(): pass"})["status"] == "passed"


def test_a_document_excuses_no_loss_and_a_new_xfail_is_one(change):
    fewer = {"kernels.py": "SHAPES, BUILT = 4, True", "latest_news.md": "", "tests/README.md": ""}
    assert change(fewer, "--base", "HEAD")["status"] == "not_tested"
    gives_up = "import sys, pytest; sys.path.append('sizes')\ndef pytest_runtest_call(item):\n"
    gives_up += "    if 'other' in item.name: pytest.xfail('inexact')"
    cell = change({"kernels.py": "SHAPES, BUILT = 10, True", "conftest.py": gives_up}, "--base", "HEAD")
    assert (cell["status"], "test_other[0]" in cell["reason"]) == ("not_tested", True), cell


def test_an_unknown_name_beside_a_known_one_makes_a_run_incomplete(fleetctl, project):
    folder = project({"fleet.toml": CPU_ONLY + suite("unit"), "test_a.py": "def test_a(): pass"})
    outcome = fleetctl("run", folder, "--json", "--test=test_a.py::test_a", "--test=test_a.py::test_b")
    assert (outcome.code, outcome.json["reason"]) == (3, "no suite has a test called test_a.py::test_b"), outcome


def test_a_file_that_a_hook_hides_is_not_removed(change):
    hook = "import sys; sys.path.append('sizes'); collect_ignore = ['test_b.py']"
    assert change({"conftest.py": hook}, "--base", "HEAD")["status"] == "not_tested"
