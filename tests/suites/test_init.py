"""What `fleetctl init` makes of a repository works at once."""

import shutil
import textwrap

import pytest
import tomllib

from tests.support.programs import REPOSITORY
from tests.support.registries import PackageIndex

TESTS = {"tests/test_a.py": "def test_a(): pass", "tests/slow/test_b.py": "def test_b(): assert False"}
WORKFLOW = ".github/workflows/ci.yml"


@pytest.fixture
def init(fleetctl, project):
    """Returns the config, which must be valid, and the notices."""

    def init(files):
        folder = project(files)
        outcome = fleetctl("init", folder, "--json")
        checked = fleetctl("check", folder)
        assert (outcome.code, checked.code) == (0, 0), (outcome, checked)
        return tomllib.loads((folder / "fleet.toml").read_text()), "\n".join(outcome.json["notices"])

    return init


def as_windows_saves(text):
    return textwrap.dedent(text).lstrip("\n").replace("\n", "\r\n").encode("utf-8-sig")


def job(*steps):
    return "jobs:\n  unit:\n    steps:\n" + "".join(f"      - run: {step}\n" for step in steps)


def commands(config):
    return {each["name"]: each["command"].replace("python3 -m pytest", "pytest") for each in config["suites"]}


def test_pytest_and_ctest_are_found(fleetctl, project):
    folder = project(
        {
            "src/mine/__init__.py": "",
            "tests/test_a.py": "import mine\ndef test_a(): pass",
            "CMakeLists.txt": "project(a NONE)\ninclude(CTest)\nadd_test(NAME a COMMAND true)",
        }
    )
    assert fleetctl("init", folder).code == 0
    assert fleetctl("run", folder, "--json").statuses == {"pytest": "passed", "ctest": "passed"}


def test_a_config_that_works_is_left_alone(fleetctl, project):
    task = project({"config.yaml": "task_name: a\njob_name: b", "task.py": ""})
    for folder in (task, shutil.copytree(REPOSITORY / "examples/gpuemu", task.with_name("gpuemu"))):
        outcome = fleetctl("init", folder, "--json")
        assert (outcome.code, outcome.json["written"], "works as it is" in outcome.err) == (0, [], True)


def test_a_cuda_program_becomes_a_suite_for_nvidia(fleetctl, project):
    folder = project({'a "b".cu': "int main() {}"})
    assert fleetctl("init", folder).code == 0
    cells = fleetctl("plan", folder, "--arch", "sm_90", "--arch", "cpu", "--json").json["cells"]
    assert [(cell["op"], cell["status"]) for cell in cells] == [('a "b"', "queued"), ('a "b"', "unsupported")]


@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")
def test_cuda_kernels_are_compiled(fleetctl, project):
    folder = project({"k.cu": 'extern "C" __global__ void __launch_bounds__(64) fill(float* x) { *x = 1; }'})
    assert "fleetctl lint" in fleetctl("init", folder).out
    outcome = fleetctl("lint", folder, "--json")
    assert (outcome.code, outcome.json["kernels"][0]["status"]) == (0, "passed"), outcome


def test_the_makefile_decides_what_runs_and_is_not_run_itself(fleetctl, init, tmp_path):
    makefile = f"""
        NEVER := $(shell touch {tmp_path}/ran)
        PYTHON ?= python
        SKIP = --ignore=tests/slow
        SKIP += --ignore tests/nightly  # Too long.
        export MODE = it's "on"
        test-slow:
        \t$(PYTHON) -m pytest tests/slow
        test: lint
        \t@$(MAKE) inner
        inner:
        \tCUDA_VISIBLE_DEVICES=3 $(PYTHON) -m pytest -n auto --cov=src -x $(SKIP) \\
        \t\t-k "not (b or c)" $(ARGS) tests 2>&1 | tee log
        """
    files = {
        "Makefile": as_windows_saves(makefile),
        "tests/test_a.py": "import os\ndef test_a(): assert os.environ['MODE'] == 'it\\'s \"on\"'",
        "tests/nightly/test_c.py": "",
        "tox.ini": "[testenv]\ncommands = pytest",
    }
    config, notices = init(TESTS | files)
    assert commands(config) == {"pytest": "pytest --ignore=tests/slow --ignore tests/nightly -k 'not (b or c)' tests"}
    assert list(config["suites"][0]["variables"]) == ["MODE"]
    assert "'test-slow' has more tests" in notices
    assert "no suite runs 1 test file: tests/nightly/test_c.py" in notices
    assert fleetctl("run", tmp_path / "project", "--json").test_statuses() == {"test_a": "passed"}
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"Makefile": "test:\n\tpytest tests/test_a.py\ntest-b:\n\tpytest tests/slow", WORKFLOW: job("make test-b")},
            {"pytest": "pytest tests/test_a.py", "test-b": "pytest tests/slow"},
        ),
        (
            {
                "tox.ini": "[testenv]\ncommands =\n  py39: pytest -s\n  pytest -q {posargs:tests}",
                WORKFLOW: job("pytest"),
            },
            {"pytest": "pytest -q tests"},
        ),
        (
            {
                "tox.toml": "env_run_base.commands = [['pytest', '-m', 'a b', "
                "{replace = 'posargs', default = ['tests']}]]"
            },
            {"pytest": "pytest -m 'a b' tests"},
        ),
        (
            {"noxfile.py": "def tests(s):\n  # s.run('pytest')\n  s.run('pytest', '-q', *s.posargs, silent=True)"},
            {"pytest": "pytest -q"},
        ),
        (
            {
                WORKFLOW: job("bash ci/go.sh"),
                "ci/go.sh": 'cat <<E\nit\'s\nE\ncd tests\npytest --junitxml="$OUT/a" -q "$@"',
            },
            {"pytest": "cd ./tests && pytest -q"},
        ),
        (
            {WORKFLOW: job("uv run --with pytest pytest --cov --cov-fail-under=9")},
            {"pytest": "pytest --cov --cov-fail-under=9"},
        ),
        ({WORKFLOW: job("pytest -q tests/test_a.py"), "tests/test_c.py": ""}, {"pytest": "pytest tests"}),
        ({"setup.cfg": "[tool:pytest]\ntestpaths = tests/slow"}, {"pytest": "pytest"}),
        ({"Makefile": "A = -q\ntest: A += -s\ntest:\n\tpytest $(A)"}, {"pytest": "pytest -q -s"}),
        ({"Makefile": "include a.mk\ntest:\n\tpytest -q $(A)"}, {"pytest": "pytest tests"}),
        ({"Makefile": "A = $(A)$(A)\ntest: test\n\tpytest $(A)"}, {"pytest": "pytest tests"}),
    ],
    ids=[
        "make",
        "tox",
        "tox.toml",
        "nox",
        "script",
        "coverage",
        "special job",
        "testpaths",
        "own variable",
        "included",
        "circular",
    ],
)
def test_the_command_comes_from_the_most_trusted_source(init, files, expected):
    assert commands(init(TESTS | files)[0]) == expected


def test_it_says_what_it_could_not_find(init):
    files = {
        WORKFLOW: job("pytest -q ${{ steps.changed.outputs.files }}"),
        "pyproject.toml": "[project",
        "tests/test_a.py": "import os, mine.a\nif 0:\n  import optional\npytest.importorskip('late')\nimport late",
        "mine/a.py": "from . import b",
        "mine/b.py": "'''\nimport prose\n'''\nfrom obscure.parts import (one,\n  two)",
    }
    config, notices = init(TESTS | files)
    assert commands(config) == {"pytest": "pytest tests"}
    for expected in ["the job 'unit'", "pyproject.toml:1", "the tests import obscure, for which"]:
        assert expected in notices


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"Makefile": "test:\n\tpytest tests\n\techo quiet\n\tpython3 check.py"}, ["`python3 check.py`"]),
        ({"Makefile": "test:\n\t./check\ntest-py:\n\tpytest\ntest-O:\n\tpytest --odd"}, ["./check", "pytest --odd"]),
        ({"Makefile": "test:\n\t$(MAKE) quiet\n\t$(MAKE) -C lib\nquiet:\n\t./check"}, ["make -C lib", "./check"]),
        (
            {"tox.ini": "[testenv]\ncommands = pytest\n py39: a\ncommands_post = ./check\n[testenv:b]\ncommands = b"},
            ["./check", "'commands' that have a condition", "testenv:b"],
        ),
        ({"noxfile.py": "def tests(s):\n  s.run('pytest')\n  s.run('mypy', 'src')"}, ["mypy src"]),
        (
            {
                WORKFLOW: job("pip install quiet", "sh quiet.sh", "echo A=1 >>$GITHUB_ENV") + "      - uses: ./verify",
                "quiet.sh": f"pytest\n./check ghp_{'quiet0123456' * 3}",
            },
            ["./check ...", "./verify", "GITHUB_ENV"],
        ),
        (
            {WORKFLOW: job("pip install -c gone.txt 'a<2' git+https://quiet@host/b.git", "pytest")}
            | {"requirements.txt": "a"},
            ["gone.txt", "a<2", "b.git"],
        ),
    ],
    ids=["make", "other targets", "no pytest", "tox", "nox", "job", "installs"],
)
def test_what_is_left_out_is_named_in_a_warning_and_in_the_config(init, tmp_path, files, named):
    notices = init(TESTS | files)[1]
    comments = "".join(line for line in (tmp_path / "project/fleet.toml").open() if line.startswith("#"))
    assert [each for each in named if each not in notices or each not in comments] == []
    assert "quiet" not in notices


def matrix_job(matrix, command, variables, machine="own"):
    step = f"      - run: {command}\n        env:\n" + "".join(f"          {line}\n" for line in variables)
    return {WORKFLOW: f"jobs:\n  t:\n    runs-on: {machine}\n    strategy:\n      matrix: {matrix}\n    steps:\n{step}"}


def test_conditions_and_patterns_of_a_script_are_no_commands(init):
    script = """
        case $(uname) in
          Linux | GNU) ./first ;;
          (Darwin)
            ./second
            ;;
        esac
        if [[ $A == a && ( $B == b || $C == c ) ]]; then ./third; fi
        pytest
    """
    _, notices = init(TESTS | matrix_job("{}", "sh ci.sh", ["A: a"]) | {"ci.sh": script})
    assert "tests something: `./first`, `./second`, `./third`\n" in notices + "\n", notices


@pytest.mark.parametrize(
    ("line", "is_kept"),
    [
        ("( export USE_REF=1; echo hi )", False),
        ("[[ -f /none ]] && export USE_REF=1", False),
        ("which nvcc || export USE_REF=1", False),
        ("[ -f a ] && echo; pushd .; cd . && export USE_REF=1; popd; (echo)", True),
    ],
)
def test_only_an_export_that_surely_reaches_pytest_is_kept(init, line, is_kept):
    config, _ = init(TESTS | matrix_job("{}", "sh ci.sh", ["A: a"]) | {"ci.sh": f"{line}\npytest"})
    assert ("USE_REF" in config["suites"][0]["variables"]) == is_kept


def test_a_plain_matrix_gives_a_suite_for_each_value(init):
    files = matrix_job("{b: [x, 3.10], python: [a, b]}", "pytest -k ${{matrix.b}}", ["BACKEND: v${{ matrix.b }}"])
    assert [(each["command"], each["variables"]) for each in init(TESTS | files)[0]["suites"]] == [
        ("python3 -m pytest -k x", {"BACKEND": "vx"}),
        ("python3 -m pytest -k 3.10", {"BACKEND": "v3.10"}),
    ]


@pytest.mark.parametrize("matrix", ["{b: [x], include: [{b: y}]}", "${{ fromJSON(needs.a.outputs.b) }}"])
def test_a_variable_from_another_matrix_is_named(init, matrix):
    config, notices = init(TESTS | matrix_job(matrix, "pytest", ["BACKEND: ${{ matrix.b }}"]))
    assert ([each.get("variables") for each in config["suites"]], "BACKEND" in notices) == ([None], True)


@pytest.mark.parametrize("machine", ["ubuntu-latest", "${{ matrix.os }}", "own"])
def test_what_avoids_the_gpu_is_left_out_where_the_job_had_none(init, machine):
    command = "pytest -m 'not gpu and not slow' -k 'not cuda' --ignore=tests/gpu"
    variables = ["TRITON_INTERPRET: 1", "JAX_PLATFORMS: cpu", "MODE: a"]
    config, notices = init(TESTS | matrix_job("{os: [ubuntu-24.04]}", command, variables, machine))
    is_kept = machine == "own"
    assert commands(config) == {"pytest": command if is_kept else "pytest -m 'not slow'"}
    assert len(config["suites"][0]["variables"]) == (3 if is_kept else 1)
    for expected in ["kept from" if is_kept else "left out of", "not gpu", "TRITON_INTERPRET=1"]:
        assert expected in notices


@pytest.mark.parametrize(
    "files",
    [
        {"tox.ini": "[testenv]\ndeps =\n  -r requirements.txt\n  -c pins.txt\ncommands = pytest"},
        {WORKFLOW: job("pip install --constraint=pins.txt -r requirements.txt", "uv run pytest -c other.ini")},
        {WORKFLOW: job("PIP_CONSTRAINT=pins.txt pip install -r requirements.txt", "pytest")},
        {"requirements.txt": "-e .\n-c pins.txt\ndep"},
    ],
    ids=["tox", "option", "variable", "inside"],
)
def test_constraints_apply_and_are_not_installed(init, files):
    lists = {"requirements.txt": "dep", "pins.txt": "-c more.txt", "more.txt": "dep==1", "other.ini": ""}
    environment = init(TESTS | lists | files)[0]["environments"]["default"]
    assert (environment["variables"], environment["files"]) == ({"UV_CONSTRAINT": "pins.txt"}, ["pins.txt", "more.txt"])
    assert "pins.txt" not in environment.get("requirements", [])


PROJECT = "[project]\nname = 'a'\ndependencies = ['Scipy>=1']\n"
COMPUTED = "def more(): return {'dev': ['pytest']}\nsetup(install_requires=f('README.md'), extras_require=more())"
EXTRAS = "[project.optional-dependencies]\ntest = ['pytest']\ndev = ['ruff']\ngpu = ['torch']\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, None),
        ({"pyproject.toml": as_windows_saves(PROJECT + EXTRAS)}, {"pyproject": "pyproject.toml", "extras": ["test"]}),
        (
            {"pyproject.toml": PROJECT + EXTRAS, WORKFLOW: job("pip install -e '.[gpu]' mock", "pytest --timeout 9")},
            {
                "pyproject": "pyproject.toml",
                "extras": ["gpu"],
                "packages": ["mock", "pytest", "pytest-timeout"],
                "system_packages": True,
            },
        ),
        (
            {"pyproject.toml": PROJECT + "[dependency-groups]\ndev = ['pytest']"},
            {"pyproject": "pyproject.toml", "groups": ["dev"]},
        ),
        (
            {"pyproject.toml": PROJECT, "requirements-test.txt": "-r more.txt", "more.txt": "pytest<9  # Why.\nscipy"},
            {"pyproject": "pyproject.toml", "requirements": ["requirements-test.txt"]},
        ),
        ({"requirements.txt": "-e .\npytest<9  # Why."}, {"packages": ["pytest<9"], "system_packages": True}),
        (
            {"setup.py": COMPUTED, "README.md": "", "NOTES.md": "", "src/a/__init__.py": "", "src/a/kernel.py": ""},
            {"pyproject": "setup.py", "extras": ["dev"], "files": ["README.md", "src/a/__init__.py"]},
        ),
        (
            {"setup.py": "import torch\nneeds = ['torch', 'einops']\nsetup(install_requires=needs)"},
            {"packages": ["torch", "einops", "pytest"], "system_packages": True},
        ),
        (
            {"requirements.txt": "pytest", "tests/conftest.py": "import yaml"},
            {"requirements": ["requirements.txt"], "packages": ["pyyaml"]},
        ),
        ({"pixi.toml": "dependencies.pytest = '*'", "requirements.txt": ""}, {"pixi": "pixi.toml"}),
        ({"environment.yml": ""}, {"conda": "environment.yml", "packages": ["pytest"]}),
    ],
    ids=[
        "none",
        "extra",
        "workflow",
        "group",
        "both",
        "itself",
        "computed",
        "needs torch",
        "undeclared",
        "pixi",
        "conda",
    ],
)
def test_dependencies_become_the_default_environment(init, files, expected):
    assert init(TESTS | files)[0].get("environments", {}).get("default") == expected


def test_an_extension_is_built_in_place(fleetctl, init, tmp_path):
    files = {
        "setup.py": """
            from setuptools import Extension, setup
            setup(name="a", package_dir={"": "lib"}, ext_modules=[Extension("mine.fast", ["fast.c"])])
            """,
        "fast.c": "int answer(void) { return 42; }",
        "lib/mine/__init__.py": "import ctypes, glob\nfast = ctypes.CDLL(glob.glob(__path__[0] + '/fast*.so')[0])",
        "tests/test_a.py": "import mine\ndef test_a(): assert mine.fast.answer() == 42",
    }
    assert "ninja" in init(files)[0]["environments"]["default"]["packages"]
    config = tmp_path / "project/fleet.toml"
    tables = config.read_text().split("\n\n")  # There is no index here to install from.
    config.write_text("\n\n".join(table for table in tables if not table.startswith("[environments")))
    assert fleetctl("run", config, "--json").test_statuses() == {"test_a": "passed"}


def test_cmakes_tests_are_turned_on(fleetctl, init, tmp_path):
    top = """
        cmake_minimum_required(VERSION 3.10...9.9)
        project(a NONE)
        option(A_BUILD_TESTS "Build (all) tests" OFF)
        option(A_BUILD_MPI_TESTS "" OFF)
        option(A_USE_CUDA "" OFF)
        if(A_BUILD_TESTS AND NOT A_BUILD_MPI_TESTS AND NOT A_USE_CUDA)
          add_subdirectory(checks)
        endif()
        """
    config, notices = init({"CMakeLists.txt": top, "checks/CMakeLists.txt": "enable_testing()\nadd_test(a true)"})
    assert "A_BUILD_MPI_TESTS" in notices
    assert "${CUDAARCHS:+-DA_USE_CUDA=ON}" in config["suites"][0]["build"]
    assert fleetctl("run", tmp_path / "project", "--arch", "cpu", "--json").test_statuses() == {"a": "passed"}


def test_a_cmake_that_is_too_old_is_replaced(init):
    config, _ = init({"CMakeLists.txt": "cmake_minimum_required(VERSION 99.1)\ninclude(CTest)"})
    assert config["environments"]["default"]["packages"] == ["cmake>=99.1"]


def test_every_kernel_is_listed_with_the_folders_of_its_headers(init):
    files = {
        "a.cu": "#include <lib/x.h>\n// __global__ void old() {}\n__global__ void one() {}\n__global__ void two() {}",
        "b.cu": "__global__ void only_declared();\n__global__ void two() {}",
        "c.cu": "template <class T> __global__ void t() {}\nvoid f() { t<int><<<1, 1>>>(); }",
        "d.cu": "template <class T> __global__ void never() {}",
        "third_party/include/lib/x.h": "",
    }
    config, notices = init(files)
    assert [(each["name"], each.get("entry"), each.get("include_dirs")) for each in config["kernels"]] == [
        ("one", "one", ["third_party/include"]),
        ("a.cu:two", "two", ["third_party/include"]),
        ("b.cu:two", "two", None),
        ("c.cu", None, None),
    ]
    assert "d.cu" in notices


def test_the_project_is_named_after_its_repository(fleetctl, repository, tmp_path):
    def name_in(folder):
        assert fleetctl("init", folder).code == 0
        return tomllib.loads((folder / "fleet.toml").read_text())["project"]["name"]

    repository.commit({**TESTS, "part/test_a.py": ""})
    repository.git("worktree", "add", "--quiet", tmp_path / "branch")
    assert name_in(tmp_path / "branch") == "repository"
    repository.git("remote", "add", "origin", "git@example.com:team/Fast-Ops.git")
    assert [name_in(repository.folder), name_in(repository.folder / "part")] == ["Fast-Ops", "Fast-Ops-part"]
    assert name_in(tmp_path / 'new "one"') == 'new "one"'


@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")
def test_a_constraint_decides_the_version_that_is_tested(fleetctl, init, tmp_path, request):
    (tmp_path / "index").mkdir()
    index = PackageIndex(tmp_path / "index")
    request.addfinalizer(index.stop)
    for version in (1, 2):
        index.publish("dep", f"{version}.0", f"VERSION = {version}")
    files = {
        "tox.ini": "[testenv]\ndeps =\n  dep\n  -c pins.txt\ncommands = pytest",
        "pins.txt": "dep==1.0",
        "test_a.py": "import dep\ndef test_a(): assert dep.VERSION == 1",
    }
    init(files)
    config = tmp_path / "project/fleet.toml"
    config.write_text(config.read_text().replace("UV_CONSTRAINT", f'PIP_INDEX_URL = "{index.url}", UV_CONSTRAINT'))
    assert fleetctl("run", config, "--json").test_statuses() == {"test_a": "passed"}
