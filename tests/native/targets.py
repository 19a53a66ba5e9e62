"""The back ends that CI can run: OpenCL on PoCL, and HIP and Level Zero on the doubles."""

import shutil
from pathlib import Path

import pytest

from tests.native.conformance.suite import Target
from tests.support.programs import BIN

DOUBLES = {"LD_LIBRARY_PATH": str(BIN.parent / "doubles")}
POCL = Target("opencl", "cpu")
HIP = Target("hip", "gfx1030", DOUBLES, is_double=True)
LEVEL_ZERO = Target("level_zero", "dg2", DOUBLES, is_double=True)
THREE_CARDS = DOUBLES | {"HIP_VISIBLE_DEVICES": "1,3,4", "ZE_AFFINITY_MASK": "9"}

NVCC = shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
needs_nvcc = pytest.mark.skipif(not Path(NVCC).exists(), reason="nvcc is not installed")
needs_ocloc = pytest.mark.skipif(not shutil.which("ocloc"), reason="Intel's ocloc is not installed")
