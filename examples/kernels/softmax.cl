#include "element.h"

// One work-group for each row.
kernel void softmax(global const Element* x, global Element* y, int columns) {
  local float maxima[THREADS];
  local float sums[THREADS];
  const int own = get_local_id(0);
  const size_t row = get_group_id(0) * columns;

  float most = -INFINITY;
  for (int i = own; i < columns; i += THREADS) most = fmax(most, load(x, row + i));
  maxima[own] = most;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = 0; i < THREADS; ++i) most = fmax(most, maxima[i]);

  float sum = 0;
  for (int i = own; i < columns; i += THREADS) sum += exp(load(x, row + i) - most);
  sums[own] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  sum = 0;
  for (int i = 0; i < THREADS; ++i) sum += sums[i];

  for (int i = own; i < columns; i += THREADS) store(y, row + i, exp(load(x, row + i) - most) / sum);
}
