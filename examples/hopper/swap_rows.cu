#include <cooperative_groups.h>

// Each block of a pair reads the other's row out of its shared memory.
__global__ void swap_rows(const FLEET_DTYPE* x, FLEET_DTYPE* y) {
  extern __shared__ FLEET_DTYPE row[];
  const auto cluster = cooperative_groups::this_cluster();
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  row[threadIdx.x] = x[i];
  cluster.sync();
  y[i] = cluster.map_shared_rank(row, 1 - cluster.block_rank())[threadIdx.x];
  cluster.sync();  // Shared memory must outlast its readers.
}
