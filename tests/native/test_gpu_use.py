"""Python code that reaches a card by itself. The cards are the doubles."""

import sys
from pathlib import Path

import pytest

from tests.native.machine import run_on_machine
from tests.native.targets import DOUBLES, HIP, LEVEL_ZERO
from tests.support.configs import op, suite
from tests.support.programs import BIN, REPOSITORY, clean_environment

BY_HAND = Path(__file__).with_name("by_hand.py").read_text()
WIRE = (REPOSITORY / "examples/gpuemu/scripts/wire.py").read_text()


@pytest.fixture(params=[(HIP, "Amd", "kfd"), (LEVEL_ZERO, "Intel", "dri/renderD128")], ids=["amd", "intel"])
def machine(request, home, project, tmp_path):
    """Runs a command beside a project whose `card.Card` is the vendor's."""
    target, card, node = request.param

    def run(files, *command, config="", **variables):
        config = f'[matrix]\narchs = ["{target.arch}"]\n[ci]\nparallel_jobs = 1\n{config}'
        folder = project({"card.py": f"{BY_HAND}Card = {card}\n", "fleet.toml": config, **files})
        command = command or (BIN / "fleetctl", "run", "--json")
        environment = clean_environment(home, **DOUBLES, **variables)
        return run_on_machine(tmp_path, ["--chdir", folder, *command], environment, nodes=[node])

    run.vendor = card.lower()
    return run


def test_an_op_or_a_script_passes_only_if_it_uses_the_card(machine):
    ops = """
        import subprocess, sys
        from card import Card
        def uses(x): Card(); return 2 * x
        def looks(x): Card.look(); return 2 * x
        def runs(x): subprocess.run([sys.executable, "-c", "import card; card.Card()"], check=True); return 2 * x
        def runs_idle(x): subprocess.run(["true"], check=True); return 2 * x
        def reference(x): return x + x
    """
    script = "import wire\nfrom card import Card\n{}\nwire.write_output(2 * wire.read_inputs()['x'])"
    files = {"ops.py": ops, "wire.py": WIRE, "script.py": script.format("Card()"), "idle.py": script.format("")}
    config = "".join(op(name, dims={"n": [3]}) for name in ("uses", "looks", "runs", "runs_idle"))
    config += "".join(op(name, module=None, op_script=f"{name}.py", dims={"n": [3]}) for name in ("script", "idle"))
    outcome = machine(files, config=config)
    expected = dict.fromkeys(["uses", "runs", "script"], "passed")
    assert outcome.statuses == expected | dict.fromkeys(["looks", "runs_idle", "idle"], "not_tested"), outcome
    assert "did not run on the GPU" in outcome.cell("looks")["reason"]


def test_a_dtype_that_falls_back_to_the_host_does_not_pass_by_anothers_context(fleetctl, project, driver):
    ops = """
        import ctypes
        def picky(x):
            if x.dtype == "float32": ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxRetain()
            return 2 * x
        def reference(x): return x + x
    """
    config = "[ci]\nparallel_jobs = 1\n" + op("picky", dtypes=["float16", "float32", "float64"])
    folder = project({"fleet.toml": config, "ops.py": ops})
    outcome = fleetctl("run", folder, "--json", env={"LD_LIBRARY_PATH": str(driver)})
    statuses = {cell["dtype"]: cell["status"] for cell in outcome.json["cells"]}
    assert statuses == {"float16": "not_tested", "float32": "passed", "float64": "not_tested"}, outcome


def test_a_kernels_fault_costs_the_test_that_queued_it(machine):
    tests = """
        import os
        from ctypes import CDLL
        from card import Card
        def test_only_loads(): CDLL("libamdhip64.so.7"), CDLL("libze_loader.so.1")
        def test_nothing_was_started():
            opened = [os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd")]
            assert not {"/dev/kfd", "/dev/dri/renderD128"} & set(opened)
        def test_sound(): Card()
        def test_faults(): Card().queue_fault()
        def test_next(): Card()
    """
    outcome = machine({"test_a.py": tests}, config=suite("unit", parts=1))
    failed = {name: test["message"] for name, test in outcome.tests().items() if test["status"] != "passed"}
    assert (len(outcome.tests()), list(failed)) == (5, ["test_faults"]), outcome
    assert "context unusable" in failed["test_faults"]


def test_the_hosts_timer_waits_for_what_an_op_has_queued(machine):
    program = f"""
        import ctypes
        from card import Card
        from fleet_runner.frameworks import Numpy
        from fleet_runner.timers import HostTimer
        card, result = Card(), ctypes.create_string_buffer(4)
        HostTimer(Numpy("{machine.vendor}", False), dict, lambda _: lambda: card.queue_download(result)).sample()
        print(result.raw.hex())
    """
    runner = {"PYTHONPATH": str(REPOSITORY / "agent/python"), "PYTHONDONTWRITEBYTECODE": "1"}
    outcome = machine({"timed.py": program}, sys.executable, "timed.py", **runner)
    assert outcome.out == "55555555\n", outcome
