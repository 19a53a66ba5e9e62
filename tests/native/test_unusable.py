"""A card that cannot be used is never passed over quietly. It is an entry on a PCI bus that no runtime shows."""

import json

import pytest

from tests.native.machine import run_on_machine
from tests.native.targets import DOUBLES
from tests.support.configs import DOUBLE, op, suite
from tests.support.programs import BIN, clean_environment

H100 = {"0000:3b:00.0": "10de 2330 030200"}
MI300X = {"0000:3c:00.0": "1002 74a1 120000"}
RADEON = {"0000:03:00.0": "1002 744c 030000 amdgpu", "0000:03:00.1": "1002 ab30 040300"}
ARC = {"0000:3d:00.0": "8086 e20c 030000"}
RYZEN = {"0000:0e:00.0": "1002 164e 030000 amdgpu", "0000:0e:00.2": "1022 1649 108000"}
IRIS = {"0000:00:02.0": "8086 a7a0 030000"}
# Graphics in a CPU, at the addresses of the doubles' Intel cards.
WORKING_IRIS = dict.fromkeys(["0000:a0:00.0", "0000:d5:00.0"], "8086 a7a0 030000")


@pytest.fixture
def find_unusable(home, tmp_path, driver):
    """`works` names the vendors that have a runtime."""

    def find(bus, works="", nodes=(), **variables):
        libraries = {"nvidia": driver / "libcuda.so.1"}
        libraries |= {"amd": BIN.parent / "doubles/libamdhip64.so.7", "intel": BIN.parent / "doubles/libze_loader.so.1"}
        for vendor in works.split():
            (tmp_path / libraries[vendor].name).symlink_to(libraries[vendor])
        variables = {"LD_LIBRARY_PATH": str(tmp_path), "ROCM_PATH": str(tmp_path / "absent"), **variables}
        command = [BIN / "fleet-agent", "--describe"]
        outcome = run_on_machine(tmp_path, command, clean_environment(home, **variables), bus, nodes)
        return [gpu["vendor"] for gpu in json.loads(outcome.out)["agent"]["devices"][-1]["unusable_gpus"]]

    return find


CASES = {
    "each_vendor": (H100 | MI300X | ARC, "", {}, ["nvidia", "amd", "intel"]),
    "given_by_a_scheduler": (H100, "", {"CUDA_VISIBLE_DEVICES": "0"}, ["nvidia"]),
    "hidden": (H100 | RADEON, "", {"CUDA_VISIBLE_DEVICES": ""}, []),
    "bridge": ({"0000:3b:00.0": "10de 22a3 068000"}, "", {}, []),
    "kept_for_a_virtual_machine": ({"0000:3b:00.0": "10de 2330 030200 vfio-pci"}, "", {}, []),
    "radeon_without_rocm": (RADEON, "", {}, ["amd"]),
    "radeon_without_a_driver": ({"0000:03:00.0": "1002 744c 030000"}, "", {}, ["amd"]),
    "servers_old_console": ({"0000:01:03.0": "1002 515e 030000 radeon"}, "", {}, []),
    "built_in": (IRIS | RYZEN, "", {}, []),
    "built_in_with_rocm": (RYZEN, "", {"ROCM_PATH": "/usr"}, ["amd"]),
    "built_in_beside_a_card": (IRIS | RYZEN | H100, "nvidia", {"ROCM_PATH": "/usr"}, []),
    "card_beside_built_in": (H100 | WORKING_IRIS, "intel", {}, ["nvidia"]),
    "card_beside_its_vendors_built_in": (ARC | WORKING_IRIS, "intel", {}, ["intel"]),
    "built_in_was_chosen": (ARC | WORKING_IRIS, "intel", {"ZE_AFFINITY_MASK": "1"}, []),
    "a_container_with_some_cards": (RADEON, "amd", {}, []),
    "card_beside_another_vendors": (RADEON | H100, "nvidia", {}, ["amd"]),
    "another_vendors_was_chosen": (RADEON | H100, "nvidia", {"CUDA_VISIBLE_DEVICES": "0"}, []),
}


@pytest.mark.parametrize(("bus", "works", "variables", "expected"), CASES.values(), ids=CASES)
def test_which_cards_are_missed(find_unusable, bus, works, variables, expected):
    assert find_unusable(bus, works, **variables) == expected


def test_nvidias_device_file_shows_a_gpu_where_there_is_no_bus(find_unusable):
    assert find_unusable({}, nodes=["nvidiactl"]) == ["nvidia"]


def test_the_cpu_does_not_stand_in_unless_it_is_asked_for(home, project, tmp_path):
    command = [BIN / "fleetctl", "run", project({"fleet.toml": op("double"), "ops.py": DOUBLE}), "--json"]
    bus = {"0000:03:00.0": "1002 744c 030000"}
    outcome = run_on_machine(tmp_path, command, clean_environment(home), bus)
    assert (outcome.code, outcome.cell()["arch"], outcome.cell()["status"]) == (3, "amd", "not_tested"), outcome
    assert "the AMD GPU at 0000:03:00.0 cannot be used" in outcome.cell()["reason"]
    outcome = run_on_machine(tmp_path, [*command, "--arch", "cpu"], clean_environment(home), bus)
    assert (outcome.code, "cannot be used" in outcome.out + outcome.err) == (0, False), outcome


def test_nor_does_another_vendors_gpu(home, project, tmp_path):
    def run(*flags):
        command = [BIN / "fleetctl", "run", project({"fleet.toml": suite("s", "true")}), "--json", *flags]
        environment = clean_environment(home, **DOUBLES, HIP_VISIBLE_DEVICES="-1", ZE_AFFINITY_MASK="1")
        outcome = run_on_machine(tmp_path, command, environment, H100 | WORKING_IRIS)
        return outcome.code, {cell["arch"]: cell["status"] for cell in outcome.json["cells"]}

    assert run() == (3, {"dg2": "passed", "nvidia": "not_tested"})
    assert run("--set", "matrix.optional_archs=nvidia") == (0, {"dg2": "passed", "nvidia": "not_tested"})


def test_in_a_fleet_another_machines_card_of_that_vendor_is_enough(cluster, play, project):
    def plan(*flags, **keys):
        run = cluster.submit(project({"fleet.toml": suite("s", "true", **keys)}), *flags)
        return {cell["arch"]: cell["status"] for cell in cluster.get(f"/runs/{run}")["cells"]}

    play("a like CPU", arch="cpu")
    play("broken", arch="cpu", unusable_gpus=[{"vendor": "nvidia", "cause": "it has no driver"}])
    assert plan() == {"nvidia": "not_tested"}
    assert "On broken, it has no driver" in cluster.fleetctl("agents").out
    play("radeon", arch="gfx1100")
    assert plan() == plan("--arch", "native") == {"gfx1100": "queued", "nvidia": "not_tested"}
    assert plan(requires={"archs": ["amd"]}) == {"gfx1100": "queued", "nvidia": "unsupported"}
    play("sound", arch="sm_90")
    assert plan() == {"gfx1100": "queued", "sm_90": "queued"}


@pytest.mark.parametrize(
    ("device", "is_granted"),
    [({}, True), ({"unusable_gpus": [{"vendor": "nvidia", "cause": "it has no driver"}]}, False)],
    ids=["no_gpu", "unusable"],
)
def test_the_cpu_does_not_stand_in_for_a_card_that_enrols_after_the_run(cluster, play, project, device, is_granted):
    cluster.submit(project({"fleet.toml": suite("s", "true")}))
    assert bool(play("late", arch="cpu", **device).sync()["granted"]) == is_granted
