"""Suites and ops under a stand-in for compute-sanitizer, which needs a card. tests/gpu has the real one."""

import os
import socket

import pytest

from tests.support.configs import DOUBLE, op, suite
from tests.support.programs import write_files
from tests.support.registries import Registry, make_root

SANITIZER = """\
    #!/bin/sh
    while case $1 in --*) true ;; *) false ;; esac; do
      [ "$1" != --log-file ] || { shift; printf '========= COMPUTE-SANITIZER\\n========= %s\\n' "$SAYS" >"$1"; }
      shift
    done
    IS_SANITIZED=1 exec "$@"
"""
CLEAN = "ERROR SUMMARY: 0 errors"
CASES = {
    "clean": (CLEAN, "pass", "passed", "memcheck found nothing"),
    "no_cuda": ("Target application terminated before first instrumented API call", "pass", "passed", "no use of CUDA"),
    "breaks": (CLEAN, "assert 'IS_SANITIZED' not in os.environ", "failed", "under memcheck"),
    "connects": (CLEAN, "socket.create_connection({})", "error", "needs the network"),
}


@pytest.fixture
def submit(cluster, driver, project, tmp_path):
    tools = write_files(tmp_path / "bin", {"compute-sanitizer": SANITIZER})
    (tools / "compute-sanitizer").chmod(0o755)
    variables = {"LD_LIBRARY_PATH": str(driver), "NVIDIA_DOUBLE": str(tools), "PATH": f"{tools}:{os.environ['PATH']}"}
    cluster.start_agent("card", "--device", "gpu", env=variables)

    def submit(config, file, code):
        with socket.create_server(("127.0.0.1", 0)) as server:
            folder = project({"fleet.toml": config, file: "import os, socket\n" + code.format(server.getsockname())})
            return cluster.fleetctl("submit", folder, "--json", "--sanitize=memcheck").cell()

    return submit


@pytest.mark.parametrize(("says", "body", "status", "told"), CASES.values(), ids=CASES)
def test_only_its_own_fault_makes_a_suite_red(submit, says, body, status, told):
    cell = submit(suite("unit", variables={"SAYS": says}), "test_a.py", f"def test_a(): {body}")
    assert (cell["status"], told in " ".join([cell["reason"], *cell["notes"]])) == (status, True), cell


@pytest.mark.parametrize("case", ["breaks", "connects"])
def test_only_its_own_fault_makes_an_op_red(submit, case):
    says, body, status, told = CASES[case]
    takes_card = "__import__('ctypes').CDLL('libcuda.so.1').cuDevicePrimaryCtxRetain()"
    code = f"{DOUBLE}def a(x): {takes_card}; {body}; return 2 * x"
    cell = submit(op("a", variables={"SAYS": says}), "ops.py", code)
    assert (cell["status"], told in cell["reason"]) == (status, True), cell


def test_the_hosts_tool_is_not_tried_in_an_image(submit, tmp_path_factory):
    registry = Registry(tmp_path_factory.mktemp("registry"))
    try:
        image = registry.push("base:1", make_root(tmp_path_factory.mktemp("root")))
        cell = submit(f'[environments.default]\nimage = "{image}"\n' + suite("unit", "ls"), "unused.py", "")
    finally:
        registry.stop()
    assert (cell["status"], cell["reason"]) == ("error", "compute-sanitizer does not run in an image"), cell
