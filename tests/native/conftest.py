import subprocess

import pytest

from tests.support.programs import BIN, REPOSITORY


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    """A folder with doubles/nvidia.cpp as the driver's libraries."""
    if "FLEET_CUDA_INCLUDE_DIR-NOTFOUND" in (BIN.parent / "CMakeCache.txt").read_text():
        pytest.skip("the build found no cuda.h, and so has no CUDA back end")
    folder = tmp_path_factory.mktemp("driver")
    source = REPOSITORY / "tests/native/doubles/nvidia.cpp"
    subprocess.run(["c++", "-shared", "-fPIC", "-o", folder / "libcuda.so.1", source], check=True)
    (folder / "libnvidia-ml.so.1").symlink_to("libcuda.so.1")
    return folder
