"""Kernels that keep more values alive than there are registers, and the compilers' own words about them."""

import re
import subprocess

from tests.native.targets import NVCC

BODY = """
  float kept[VALUES];
  #pragma unroll
  for (int i = 0; i < VALUES; ++i) kept[i] = x[own + 64 * i];
  for (int round = 0; round < n; ++round) {
    #pragma unroll
    for (int i = 0; i < VALUES; ++i) kept[i] = kept[i] * kept[(i + 7) % VALUES] + 1;
  }
  #pragma unroll
  for (int i = 0; i < VALUES; ++i) x[own + 64 * i] = kept[i];
}
"""
SOURCES = {
    "k.cu": 'extern "C" __global__ void k(float* x, int n) {\n  const int own = threadIdx.x;' + BODY,
    "k.cl": "kernel void k(global float* x, int n) {\n  const int own = get_global_id(0);" + BODY,
}


def ask(command, folder, *patterns):
    said = subprocess.check_output(command.split(), cwd=folder, stderr=subprocess.STDOUT, text=True)
    return [sum(map(int, re.findall(pattern, said))) for pattern in patterns]


def ask_nvcc(folder):
    command = f"{NVCC} -cubin -arch=sm_80 -Xptxas=-v -DVALUES=300 k.cu"
    found = ask(command, folder, r"Used (\d+) registers", r"(\d+) bytes spill stores", r"(\d+) bytes stack frame")
    return dict(zip(["registers", "spills", "local_memory"], found))


def ask_hipcc(folder):
    command = "hipcc --offload-arch=gfx1030 -O3 --cuda-device-only -S -o - -include hip/hip_runtime.h -DVALUES=300 k.cu"
    found = ask(command, folder, r"\.vgpr_count: +(\d+)", r"gpr_spill_count: +(\d+)", r"; ScratchSize: (\d+)")
    return dict(zip(["registers", "spills", "local_memory"], found))


def ask_ocloc(folder):
    command = "ocloc compile -file k.cl -device dg2 -options -DVALUES=300"
    return dict(zip(["registers", "spills"], ask(command, folder, r"allocated (\d+) regs", r"spilled around (\d+)")))
