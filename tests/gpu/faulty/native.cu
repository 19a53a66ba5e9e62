extern "C" __global__ void race(const float* x, float* out) {
  __shared__ float row[64];
  row[threadIdx.x] = x[threadIdx.x];  // race
  const float other = row[63 - threadIdx.x];  // race
  out[threadIdx.x] = other == 12345 ? 0 : x[threadIdx.x];
}

extern "C" __global__ void overrun(const float* x, float* out) {
  out[threadIdx.x] = x[threadIdx.x];
  if (threadIdx.x == 0 && x[16384] == 12345) out[0] = 0;  // overrun
}

extern "C" __global__ void sound(const float* x, float* out) { out[threadIdx.x] = x[threadIdx.x]; }
