#pragma once

// A function that is built for several processors, for the loader to pick from. No result depends on which.
#if defined(__x86_64__) && !defined(__clang__)
#define FLEET_VECTORIZED [[gnu::target_clones("avx2", "default"), gnu::flatten]]
#else
#define FLEET_VECTORIZED
#endif
