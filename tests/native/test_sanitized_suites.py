"""A suite under a stand-in for compute-sanitizer, which needs a card. tests/gpu has the real one."""

import os
import socket

import pytest

from tests.support.configs import suite
from tests.support.programs import write_files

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
    "connects": (CLEAN, "socket.create_connection({})", "error", "it has no network"),
}


@pytest.mark.parametrize(("says", "body", "status", "told"), CASES.values(), ids=CASES)
def test_only_its_own_fault_makes_it_red(cluster, driver, project, tmp_path, says, body, status, told):
    tools = write_files(tmp_path / "bin", {"compute-sanitizer": SANITIZER})
    (tools / "compute-sanitizer").chmod(0o755)
    variables = {"LD_LIBRARY_PATH": str(driver), "NVIDIA_DOUBLE": str(tools), "PATH": f"{tools}:{os.environ['PATH']}"}
    cluster.start_agent("card", "--device", "gpu", env=variables)
    with socket.create_server(("127.0.0.1", 0)) as server:
        tests = f"import os, socket\ndef test_a(): {body.format(server.getsockname())}"
        folder = project({"fleet.toml": suite("unit", variables={"SAYS": says}), "test_a.py": tests})
        cell = cluster.fleetctl("submit", folder, "--json", "--sanitize=memcheck").cell()
    assert (cell["status"], told in " ".join([cell["reason"], *cell["notes"]])) == (status, True), cell
