// The kernels that spread.py gives to each timer. With WITH_NVBENCH, it is a program of NVBench's.

__global__ void scale(const float* x, float* y, int n, int rounds) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at >= n) return;
  float total = x[at];
  for (int round = 0; round < rounds; ++round) total = 0.5F * total + x[at];
  y[at] = total;
}

extern "C" void launch(const float* x, float* y, int n, int rounds, cudaStream_t stream) {
  scale<<<(n + 255) / 256, 256, 0, stream>>>(x, y, n, rounds);
}

#ifdef WITH_NVBENCH
#include <nvbench/nvbench.cuh>

void time_scale(nvbench::state& state) {
  const auto n = static_cast<int>(state.get_int64("n"));
  const auto rounds = static_cast<int>(state.get_int64("rounds"));
  float* both = nullptr;
  cudaMalloc(&both, 2 * sizeof(float) * n);
  cudaMemset(both, 0x3F, 2 * sizeof(float) * n);
  state.exec(nvbench::exec_tag::no_batch, [&](nvbench::launch& on) { launch(both, both + n, n, rounds, on.get_stream()); });
  cudaFree(both);
}

NVBENCH_BENCH(time_scale).add_int64_axis("n", {1}).add_int64_axis("rounds", {1});
#endif
