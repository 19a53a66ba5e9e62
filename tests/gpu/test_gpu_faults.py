"""With no tolerance given, on an NVIDIA GPU. scripts/gpu-check runs these."""

from pathlib import Path

from tests.e2e.faults import catalogue
from tests.support.configs import op
from tests.support.programs import REPOSITORY

ON_GPU = '[matrix]\narchs = ["native"]\n'
TRITON_OPS = Path(__file__).with_name("faulty") / "catalogue_ops.py"


def test_every_fault_is_caught_and_no_twin_fails_over_20_seeds(fleetctl, project):
    folder = catalogue.write_project(project, TRITON_OPS, ON_GPU, frameworks="pytorch", reference_framework="numpy")
    cells = fleetctl.finish(fleetctl.start("run", folder, "--json"), patience=900).json["cells"]
    assert len(cells) >= 2 * 20 * len(catalogue.FAULTS)
    assert catalogue.find_wrong_verdicts(cells) == []


def test_pytorchs_own_ops_pass_in_every_layout_and_kind_of_value(fleetctl):
    outcome = fleetctl("run", REPOSITORY / "tests/benchmarks/matrix", "--json")
    assert outcome.code == 0, outcome


def test_a_half_precision_matmul_of_8192_terms_passes(fleetctl, project):
    keys = {"inputs": {"a": [128, 8192], "b": [8192, 128]}, "dims": None, "values": None, "layouts": None}
    config = ON_GPU + op("matmul", frameworks="pytorch", dtypes=["float16"], **keys)
    ops = "def matmul(a, b): return a @ b\ndef reference(a, b): return a.mm(b)"
    outcome = fleetctl("run", project({"fleet.toml": config, "ops.py": ops}), "--json")
    assert outcome.code == 0, outcome
