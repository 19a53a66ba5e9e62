"""KernelFoundry tasks. This one speaks its protocol without its package."""

import io
import shutil
import tarfile

import pytest

CONFIG = """\ufeff# A comment\r
task_name: relu\r
job_name: 2024\r
gpu_arch: bmg, A100\r
language: SYCL\r
max_iters: 3\r
profiler_reference: null\r
hyperparameters:\r
  buildtime: {tile: 32, fast: true, label: "7"}\r
  runtime:\r
    batch: 8\r
""".encode()
CONFTEST = """
    def pytest_addoption(parser):
        parser.addoption("--ref", action="store_true")
        parser.addoption("--performance-out")
        parser.addoption("--runtime_params")
"""
TASK = """
    import json, pathlib, pytest
    class TestRelu:
        def build(self, gpu_arch, tile, fast, label):
            pathlib.Path("kernel").write_text(repr([gpu_arch, tile, fast, label]))
        def build_reference(self, gpu_arch):
            pathlib.Path("reference").write_text("built")
        def test_kernel(self, request):
            assert json.loads(request.config.getoption("--runtime_params")) == {"batch": 8}
            if request.config.getoption("--ref"):
                assert pathlib.Path("reference").exists()
            else:
                assert pathlib.Path("kernel").read_text() == "['cpu', 32, True, '7']"
        @pytest.mark.performance
        def test_time(self, request):
            times = {request.node.nodeid: [6.0 if request.config.getoption("--ref") else 2.0] * 5}
            pathlib.Path(request.config.getoption("--performance-out")).write_text(json.dumps(times))
"""


@pytest.fixture
def task(project):
    return project({"config.yaml": CONFIG, "conftest.py": CONFTEST, "task.py": TASK})


@pytest.mark.parametrize("form", ["folder", "gztar", "zip"])
def test_a_task_is_built_tested_and_timed_beside_its_reference(fleetctl, task, tmp_path, form):
    inside = {"gztar": (task, "."), "zip": (tmp_path, task.name)}
    given = task if form == "folder" else shutil.make_archive(tmp_path / "task", form, *inside[form])
    outcome = fleetctl("run", given, "--set", "gpu_arch=cpu", "--json")
    assert (outcome.statuses, outcome.test_statuses()) == ({"relu": "passed"}, {"test_kernel": "passed"}), outcome
    (benchmark,) = outcome.cell()["benchmarks"]
    assert (benchmark["head"]["median"], benchmark["speedup"]) == (2000, 3)
    assert ["config.yaml:6: 'max_iters' is unused" in notice for notice in outcome.json["notices"]] == [True]


@pytest.mark.parametrize(
    ("setting", "status", "cause"),
    [
        ("hyperparameters.buildtime.tile=64", "failed", "test_kernel"),
        ("hyperparameters.buildtime.other=1", "failed", "the build exited"),
        ("has_build_step=False", "failed", "test_kernel"),
        ("has_reference_build_step=false", "error", "with the reference"),
        ("+test_reference=false", "passed", ""),
    ],
)
def test_its_switches_can_be_overridden(fleetctl, task, setting, status, cause):
    cell = fleetctl("run", task, "--arch", "cpu", "--set", setting, "--json").cell()
    assert (cell["status"], cause in cell["reason"]) == (status, True), cell
    assert [each for each in cell["benchmarks"] if each["speedup"]] == []


def test_its_arches_are_a_list_with_aliases_and_follow_its_language(fleetctl, task):
    cells = fleetctl("plan", task, "--set", "language=CUDA", "--json").json["cells"]
    assert [(cell["arch"], cell["status"]) for cell in cells] == [("b580", "unsupported"), ("A100", "queued")]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("max_itres: 1", "config.yaml:3: unknown key 'max_itres'; did you mean 'max_iters'"),
        ("gpu_arch: lnll", "did you mean 'lnl'"),
        ("task_origin: KernelBunch", "did you mean 'KernelBench'"),
        ("test_timeout: soon", "must be a number"),
        ("prompt: &loop [*loop]", "nested too deeply"),
        ("prompt: [", "config.yaml:"),
    ],
)
def test_a_faulty_config_is_refused(fleetctl, task, line, cause):
    (task / "config.yaml").write_text(f"task_name: a\njob_name: b\n{line}\n")
    outcome = fleetctl("check", task)
    assert (outcome.code, cause in outcome.err) == (2, True), outcome


@pytest.mark.parametrize(
    ("name", "link", "cause"),
    [("../escaped", "", "outside"), ("link", "../..", "outside"), ("notes.txt", "", "must hold one task")],
)
def test_an_archive_stays_in_its_folder_and_holds_a_task(fleetctl, tmp_path, name, link, cause):
    entry = tarfile.TarInfo(name)
    entry.type, entry.linkname = tarfile.SYMTYPE if link else tarfile.REGTYPE, link
    with tarfile.open(tmp_path / "task.tar", "w") as archive:
        archive.addfile(entry, io.BytesIO())
    outcome = fleetctl("check", tmp_path / "task.tar")
    assert (outcome.code, cause in outcome.err) == (2, True), outcome
