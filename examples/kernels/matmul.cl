#include "element.h"

kernel void matmul(global const Element* a, global const Element* b, global Element* c, int M, int N, int K) {
  const size_t row = get_global_id(1), column = get_global_id(0);
  if (row >= M || column >= N) return;
  float sum = 0;
  for (size_t k = 0; k < K; ++k) sum += load(a, row * K + k) * load(b, k * N + column);
  store(c, row * N + column, sum);
}
