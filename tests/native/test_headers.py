"""Which back ends a build has."""

import subprocess

from tests.support.programs import REPOSITORY, write_files


def test_a_toolkit_before_cuda_12_is_left_out_and_does_not_stop_the_build(tmp_path):
    def configure(header):
        toolkit = write_files(tmp_path / "include", {"cuda.h": header})
        options = ["-GNinja", "-DFLEET_BUILD_TESTS=OFF", f"-DFLEET_CUDA_INCLUDE_DIR={toolkit}"]
        said = subprocess.check_output(["cmake", "-S", REPOSITORY, "-B", tmp_path / "build", *options], text=True)
        return "this cuda.h is too old" in said, "devices/cuda/" in (tmp_path / "build/build.ninja").read_text()

    assert configure("#define CUDA_VERSION 11080\n") == (True, False)
    assert configure("#define CUDA_VERSION 12000\ntypedef struct CUtensorMap_st {} CUtensorMap;\n") == (False, True)
