#include "element.h"

template <typename Combine>
__device__ float reduce(float own, Combine combine) {
  __shared__ float partial[THREADS];
  partial[threadIdx.x] = own;
  __syncthreads();
  for (unsigned step = THREADS / 2; step > 0; step /= 2) {
    if (threadIdx.x < step) partial[threadIdx.x] = combine(partial[threadIdx.x], partial[threadIdx.x + step]);
    __syncthreads();
  }
  return partial[0];
}

// One block for each row.
__global__ void softmax(const Element* x, Element* y, int columns) {
  const size_t row = size_t(blockIdx.x) * columns;
  float most = -INFINITY;
  for (int i = threadIdx.x; i < columns; i += THREADS) most = fmaxf(most, load(x, row + i));
  most = reduce(most, [](float a, float b) { return fmaxf(a, b); });
  float sum = 0;
  for (int i = threadIdx.x; i < columns; i += THREADS) sum += expf(load(x, row + i) - most);
  sum = reduce(sum, [](float a, float b) { return a + b; });
  for (int i = threadIdx.x; i < columns; i += THREADS) store(y, row + i, expf(load(x, row + i) - most) / sum);
}
