#pragma once

#include <cuda.h>

#include "agent/devices/backend.hpp"
#include "agent/devices/library.hpp"

namespace fleet {

const Library& cuda_driver();
/// Throws the RunnerFault that a failed call stands for.
void check_cuda(CUresult result, const char* call);

/// As a kernel's parameter holds it.
std::string encode_tensor_map(const TensorMap& map, Buffer base);

}  // namespace fleet

#define FLEET_CUDA(function, ...) check_cuda(FLEET_IMPORT(cuda_driver(), function)(__VA_ARGS__), #function)
