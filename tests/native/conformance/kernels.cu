// For CUDA and HIP. kernels.cl and the doubles have the same kernels.

extern "C" __global__ void axpy(const FLEET_DTYPE* x, const FLEET_DTYPE* y, FLEET_DTYPE* out, int n, float alpha) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = alpha * x[i] + y[i];
}

extern "C" __global__ void mixed(signed char a, long b, short c, float d, long* out) {
  out[0] = a, out[1] = b, out[2] = c, out[3] = d;
}

extern "C" __global__ void coordinates(int* out) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, width = gridDim.x * blockDim.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y, height = gridDim.y * blockDim.y;
  const int z = blockIdx.z * blockDim.z + threadIdx.z;
  out[(z * height + y) * width + x] = blockIdx.x + 10 * blockIdx.y + 100 * blockIdx.z;
}

extern "C" __global__ void reverse(const float* x, float* out) {
  extern __shared__ float row[];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  row[threadIdx.x] = x[i];
  __syncthreads();
  out[i] = row[blockDim.x - 1 - threadIdx.x];
}

extern "C" __global__ void accumulate(float* x, float* total) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  total[i] += x[i] *= 2;
}

extern "C" __global__ void stray(float* out) { out[1L << 44] = 0; }

extern "C" __global__ void endless(volatile float* out) {
  while (out[0] != 1) out[1] = 0;
}
