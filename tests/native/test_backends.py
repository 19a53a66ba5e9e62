"""Back ends and their devices. No AMD or Intel card is used: see doubles/."""

import ctypes
import json
import subprocess

import pytest

from tests.native.conformance.suite import Conformance, axpy, copy_project, small
from tests.native.targets import DOUBLES, HIP, LEVEL_ZERO, POCL, THREE_CARDS, needs_ocloc
from tests.support.configs import DOUBLE, kernel, op
from tests.support.programs import BIN, clean_environment, wait_for, write_files
from tests.support.schemas import validate


class TestConformance(Conformance):
    @pytest.fixture(params=[POCL, HIP, pytest.param(LEVEL_ZERO, marks=needs_ocloc)], ids=lambda target: target.api)
    def target(self, request):
        return request.param


def describe(home, *flags, **variables):
    environment = clean_environment(home, **DOUBLES | variables)
    return json.loads(subprocess.check_output([BIN / "fleet-agent", "--describe", *flags], env=environment))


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


def test_an_opencl_kernel_runs_on_the_amd_card_that_its_cell_has(cluster, project):
    """Three cards have one arch. The agent has the last, which the double knows as number 4."""
    variables = THREE_CARDS | {"LD_LIBRARY_PATH": f"{BIN.parent}/doubles/amd:{BIN.parent}/doubles"}
    cluster.start_agent("amd", "--device", "hip:2", env=variables)
    where = small("where", outputs={"out": {"shape": [1], "dtype": "int32"}})
    files = {"where.cl": "kernel void where(global int* out) {}", "refs.py": "def where(x): return [4]"}
    outcome = cluster.fleetctl("submit", project({"fleet.toml": kernel(source="where.cl", **where), **files}), "--json")
    assert (outcome.code, outcome.cell()["arch"], outcome.cell()["kernel"]["api"]) == (0, "gfx1030", "opencl"), outcome


def test_an_amd_card_is_named_as_rocminfo_names_it_and_those_without_a_serial_differ(home):
    (named,) = describe(home, "--device", "GPU-0d8b41e6c9a2f357")["agent"]["devices"]
    assert named["id"] == "hip:1"
    assert len({device["uuid"] for device in describe(home, "--device", "gpu", **THREE_CARDS)["agent"]["devices"]}) == 3


@pytest.mark.parametrize("device", ["hip:2", "ze:1"], ids=["amd_without_serial", "intel"])
def test_a_quarantine_spares_the_like_card_of_another_node(cluster, play, home, device):
    """A scheduler's agents get new names, and these cards have the same id on every node."""
    devices = describe(home, "--device", device)["agent"]["devices"]
    for name, host in {"job1": "node1", "job2": "node2", "job3": "node1"}.items():
        agent = play(name)
        agent.enrolment["agent"] |= {"devices": devices, "host": host, "ephemeral": True}
        agent.post("enrol", **agent.enrolment)
    assert cluster.fleetctl("quarantine", "add", "job1", device, "--reason", "smoke").code == 0
    held = {agent["name"]: agent["use"][0]["quarantine_id"] for agent in cluster.get("/agents")["agents"]}
    assert cluster.request("DELETE", f"/quarantines/{held['job1']}")[0] == 200
    assert {name for name in held if held[name]} == {"job1", "job3"}


@needs_ocloc
def test_a_buffer_above_an_intel_cards_limit_is_a_lack_of_memory(fleetctl, project):
    folder = copy_project(project, LEVEL_ZERO, axpy(dims={"n": [300_000]}))
    cell = fleetctl("run", folder, "--json", env=DOUBLES | {"ZE_AFFINITY_MASK": "2"}).cell()
    assert "the buffer is larger than the device allows" in cell["reason"], cell
    assert cell["findings"][0]["kind"] == "out_of_memory", cell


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
