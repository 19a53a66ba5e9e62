"""Projects made of the GPU kernels in tests/gpu/timed."""

from tests.support.configs import op
from tests.support.programs import REPOSITORY

SOURCE = (REPOSITORY / "tests/gpu/timed/kernels.py").read_text()


def timed_kernel(name, sizes=1 << 20, function=None, **benchmark):
    benchmark = {"cases": {"n": sizes}, "reference": False, **benchmark}
    keys = {"frameworks": ["pytorch"], "reference": "kernels:reference", "dims": {"n": [1024]}}
    return op(name, module=f"kernels:{function or name}", benchmark=benchmark, **keys)


def pin_as_base(cluster, folder):
    """Returns the flags that compare a run with the project as it is now."""
    outcome = cluster.fleetctl("submit", folder, "--no-benchmarks")
    assert outcome.code == 0, outcome
    assert cluster.fleetctl("baseline", "pin", "before", "--replace").code == 0
    return "--baseline", "before"
