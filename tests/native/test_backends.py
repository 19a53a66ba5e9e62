"""Back ends and their devices. No AMD or Intel card is used: see doubles/."""

import ctypes
import json
import subprocess

import pytest

from tests.native.conformance.suite import Conformance, axpy, copy_project
from tests.native.targets import DOUBLES, HIP, LEVEL_ZERO, POCL, needs_ocloc
from tests.support.configs import DOUBLE, op
from tests.support.programs import BIN, clean_environment, wait_for, write_files
from tests.support.schemas import validate


class TestConformance(Conformance):
    @pytest.fixture(params=[POCL, HIP, pytest.param(LEVEL_ZERO, marks=needs_ocloc)], ids=lambda target: target.api)
    def target(self, request):
        return request.param


def describe(home, **variables):
    environment = clean_environment(home, **DOUBLES, **variables)
    return json.loads(subprocess.check_output([BIN / "fleet-agent", "--describe"], env=environment))


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, ["gfx90a", "gfx1030", "gfx803", "pvc", "dg2"]),
        ({"HIP_VISIBLE_DEVICES": "1,0", "ZE_AFFINITY_MASK": "1"}, ["gfx1030", "gfx90a", "dg2"]),
        ({"CUDA_VISIBLE_DEVICES": "1", "ZE_AFFINITY_MASK": "7"}, ["gfx1030"]),
    ],
)
def test_each_vendors_variable_decides_what_is_offered(home, variables, expected):
    assert [device["arch"] for device in describe(home, **variables)["agent"]["devices"]] == [*expected, "cpu"]


def test_a_card_that_the_table_lacks_enrols_and_can_be_named(fleetctl, project):
    folder = copy_project(project, HIP, axpy())
    outcome = fleetctl("run", folder, "--json", "--arch", "gfx803", env=DOUBLES)
    assert (outcome.code, outcome.cell()["ran_on"]["product"]) == (0, "Radeon RX 580"), outcome


@pytest.mark.parametrize(
    ("ids", "variables", "flags", "code"),
    [
        ("10de 2330 030200", {}, (), 3),
        ("10de 2330 030200", {"CUDA_VISIBLE_DEVICES": "0"}, (), 3),
        ("1002 74a1 120000", {}, (), 3),
        ("8086 e20c 030000", {}, (), 3),
        ("10de 2330 030200", {}, ("--arch", "cpu"), 0),
        ("10de 2330 030200", {"CUDA_VISIBLE_DEVICES": ""}, (), 0),
        ("10de 22a3 068000", {}, (), 0),
        ("8086 a7a0 030000", {}, (), 0),
    ],
    ids=["nvidia", "given", "amd", "intel", "asked_for", "hidden", "bridge", "built_in"],
)
def test_the_cpu_does_not_stand_in_for_a_gpu_that_cannot_be_used(home, project, tmp_path, ids, variables, flags, code):
    """The card is only an entry on a PCI bus, in a mount namespace of the test's own."""
    files = {f"0000:3b:00.0/{name}": f"0x{id}\n" for name, id in zip(("vendor", "device", "class"), ids.split())}
    bus = write_files(tmp_path / "bus/pci/devices", files).parents[1]
    folder = project({"fleet.toml": op("double"), "ops.py": DOUBLE})
    command = ["bwrap", "--dev-bind", "/", "/", "--bind", bus, "/sys/bus", BIN / "fleetctl", "run", folder, *flags]
    done = subprocess.run(command, env=clean_environment(home, **variables), capture_output=True, text=True)
    assert (done.returncode, "GPU at 0000:3b:00.0 cannot be used" in done.stderr) == (code, code == 3), done


def test_nvidias_device_file_shows_a_gpu_where_there_is_no_bus(home, project):
    folder = project({"fleet.toml": op("double"), "ops.py": DOUBLE})
    machine = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/sys/bus", "--dev", "/dev"]
    command = [*machine, "--symlink", "null", "/dev/nvidiactl", BIN / "fleetctl", "run", folder]
    done = subprocess.run(command, env=clean_environment(home), capture_output=True, text=True)
    assert (done.returncode, "GPU at /dev/nvidiactl cannot be used" in done.stderr) == (3, True), done


@needs_ocloc
def test_one_matrix_spans_the_vendors_and_each_runner_gets_its_own_card(fleetctl, project):
    folder = copy_project(project, POCL, axpy())
    copy_project(project, HIP, axpy())
    outcome = fleetctl(
        *("run", folder, "--json", "--set", "matrix.archs=native,cpu", "--set", "kernels.axpy.source.intel=kernels.cl"),
        env=DOUBLES | {"HIP_VISIBLE_DEVICES": "1,0", "ZE_AFFINITY_MASK": "1,0"},
    )
    validate(outcome.json, "report.schema.json")
    found = {
        cell["arch"]: (cell["status"], cell["ran_on"] and cell["ran_on"]["device"]) for cell in outcome.json["cells"]
    }
    assert found == {
        "gfx1030": ("passed", "hip:0"),
        "gfx90a": ("passed", "hip:1"),
        "pvc": ("passed", "ze:0"),
        "dg2": ("passed", "ze:1"),
        "cpu": ("unsupported", None),
    }


@pytest.mark.parametrize(("target", "vendor"), [(HIP, "amd"), (LEVEL_ZERO, "intel")], ids=["amd", "intel"])
def test_a_pytorch_for_another_vendor_is_the_machines_fault(fleetctl, project, target, vendor):
    folder = project({"fleet.toml": op("double", frameworks=["pytorch"]), "ops.py": DOUBLE})
    cell = fleetctl("run", folder, "--json", "--arch", target.arch, env=DOUBLES).cell("double")
    assert (cell["status"], f"is not built for {vendor} GPUs" in cell["reason"]) == ("error", True), cell


@needs_ocloc
def test_a_profile_is_kept_and_a_profiler_without_permission_says_so(cluster, project, tmp_path):
    """Both profilers need an Intel card, so scripts that take their arguments stand in for them."""
    tools = {
        "unitrace": '#!/bin/sh\necho timings >"$3"; shift 3; exec "$@"',
        "vtune": "#!/bin/sh\necho set perf_stream_paranoid to 0",
    }
    for path in write_files(tmp_path / "tools", tools).iterdir():
        path.chmod(0o755)
    cluster.start_agent("intel", "--device", "ze:1", env=DOUBLES | {"PATH": f"{tmp_path / 'tools'}:/usr/bin:/bin"})
    folder = copy_project(project, LEVEL_ZERO, axpy())
    outcome = cluster.fleetctl("submit", folder, "--json", "--profile", "unitrace,vtune,ncu", "--sanitize", "memcheck")
    assert (outcome.code, outcome.cell("axpy")["notes"]) == (
        0,
        [
            "it was not sanitized: compute-sanitizer checks only CUDA",
            "unitrace wrote unitrace.tar.gz; 'fleetctl artifacts' fetches it",
            "there is no profile: vtune lacks permission to read this machine's GPU counters",
            "there is no profile: the profiler 'ncu' does not cover this cell",
        ],
    )
    listing = cluster.fleetctl("artifacts", "--json", "--save", tmp_path / "saved").json
    validate(listing, "report.schema.json#/$defs/artifacts")
    (artifact,) = listing["artifacts"]
    assert subprocess.check_output(["tar", "-xzOf", artifact["file"]]) == b"timings\n"


def test_only_the_holder_of_an_attempt_adds_artifacts(cluster, play, project):
    agent = play("gpu")
    run = cluster.submit(project({"fleet.toml": '[matrix]\narchs = ["sm_90"]\n' + op("double"), "ops.py": DOUBLE}))
    (shard,) = wait_for(lambda: agent.sync()["granted"], "a shard")
    route = f"/agent/attempts/{shard['cells'][0]['attempt']}/artifacts?name=..%2Fx&token="
    assert cluster.request("POST", route + "guess", b"forged")[0] == 409
    assert cluster.request("POST", route + shard["token"], b"\0\xff")[0] == 200
    (artifact,) = cluster.fleetctl("artifacts", run, "--json", "--save", project({}) / "saved").json["artifacts"]
    assert [path.read_bytes() for path in (project({}) / "saved").iterdir()] == [b"\0\xff"]
    assert cluster.request("GET", f"/runs/{run}/artifacts/{artifact['id'] + 1}")[0] == 404


def test_the_doubles_refuse_what_the_runtimes_do():
    level_zero = ctypes.CDLL(BIN.parent / "doubles/libze_loader.so.1")
    count, driver, context = ctypes.c_uint32(1), ctypes.c_void_p(), ctypes.c_void_p()
    assert level_zero.zeDriverGet(ctypes.byref(count), ctypes.byref(driver)) == 0x78000001, "before zeInit"
    assert level_zero.zeInit(1) == level_zero.zeDriverGet(ctypes.byref(count), ctypes.byref(driver)) == 0
    untyped = ctypes.create_string_buffer(24)
    assert level_zero.zeContextCreate(driver, untyped, ctypes.byref(context)) == 0x78000004, "without its stype"

    hip = ctypes.CDLL(BIN.parent / "doubles/libamdhip64.so.7")
    event, buffer, time = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_float()
    assert hip.hipEventCreateWithFlags(ctypes.byref(event), 0) == hip.hipEventRecord(event, None) == 0
    assert hip.hipEventElapsedTime(ctypes.byref(time), event, event) == 600, "before the stream is done"
    assert hip.hipMalloc(ctypes.byref(buffer), ctypes.c_size_t(8)) == 0
    assert hip.hipMemsetAsync(buffer, 0, ctypes.c_size_t(9), None) == 1, "past the end"
