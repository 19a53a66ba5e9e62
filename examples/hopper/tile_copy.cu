#include <cuda.h>

// One thread has the copy engine bring a tile to shared memory and take it away again. The maps clip the edges.
__global__ void tile_copy(const __grid_constant__ CUtensorMap from, const __grid_constant__ CUtensorMap to) {
  __shared__ alignas(128) FLEET_DTYPE storage[TILE * TILE];
  __shared__ unsigned long long arrival;
  const unsigned tile = __cvta_generic_to_shared(storage), barrier = __cvta_generic_to_shared(&arrival);
  const int x = blockIdx.x * TILE, y = blockIdx.y * TILE, bytes = sizeof storage;

  asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(barrier) : "memory");
  asm volatile("fence.proxy.async;" ::: "memory");
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
               :: "r"(tile), "l"(&from), "r"(x), "r"(y), "r"(barrier) : "memory");
  for (unsigned arrived = 0; arrived == 0;) {
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                 : "=r"(arrived) : "r"(barrier) : "memory");
  }
  asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
               :: "l"(&to), "r"(x), "r"(y), "r"(tile) : "memory");
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}
