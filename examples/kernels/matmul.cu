#include "element.h"

__global__ void matmul(const Element* a, const Element* b, Element* c, int M, int N, int K) {
  __shared__ float left[TILE][TILE];
  __shared__ float right[TILE][TILE];
  const int i = threadIdx.y, row = blockIdx.y * TILE + i;
  const int j = threadIdx.x, column = blockIdx.x * TILE + j;
  float sum = 0;
  for (int start = 0; start < K; start += TILE) {
    left[i][j] = row < M && start + j < K ? load(a, size_t(row) * K + start + j) : 0;
    right[i][j] = column < N && start + i < K ? load(b, size_t(start + i) * N + column) : 0;
    __syncthreads();
    for (int k = 0; k < TILE; ++k) sum += left[i][k] * right[k][j];
    __syncthreads();
  }
  if (row < M && column < N) store(c, size_t(row) * N + column, sum);
}
