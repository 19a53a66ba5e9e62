#include "agent/devices/cuda/driver.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fleet {
namespace {

RunnerFault::Kind kind_of(CUresult result) {
  constexpr std::array kOfTheMachine{CUDA_ERROR_NO_DEVICE,
                                     CUDA_ERROR_ECC_UNCORRECTABLE,
                                     CUDA_ERROR_NVLINK_UNCORRECTABLE,
                                     CUDA_ERROR_NO_BINARY_FOR_GPU,
                                     CUDA_ERROR_INVALID_IMAGE,
                                     CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
                                     CUDA_ERROR_UNSUPPORTED_PTX_VERSION};
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return RunnerFault::Kind::out_of_memory;
  if (result == CUDA_ERROR_DEVICE_UNAVAILABLE) return RunnerFault::Kind::occupied;
  return std::ranges::count(kOfTheMachine, result) > 0 ? RunnerFault::Kind::machine : RunnerFault::Kind::code;
}

}  // namespace

const Library& cuda_driver() {
  static const Library library({"libcuda.so.1"});
  return library;
}

void check_cuda(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  const char* cause = nullptr;
  FLEET_IMPORT(cuda_driver(), cuGetErrorString)(result, &cause);
  throw RunnerFault(kind_of(result), fmt::format("{} failed: {}", call, cause != nullptr ? cause : "unknown error"));
}

std::string encode_tensor_map(const TensorMap& map, Buffer base) {
  const auto rank = static_cast<cuuint32_t>(map.global_shape.size());
  const std::vector<cuuint64_t> shape(map.global_shape.begin(), map.global_shape.end());
  std::vector<cuuint64_t> strides(map.global_strides.begin(), map.global_strides.end());
  strides.push_back(0);  // The driver wants a list even where it has no member.
  const std::vector<cuuint32_t> box(map.box_shape.begin(), map.box_shape.end());
  const std::vector<cuuint32_t> steps(map.element_strides.begin(), map.element_strides.end());
  const std::vector<int> lower_corner(map.lower_corner.begin(), map.lower_corner.end());
  const std::vector<int> upper_corner(map.upper_corner.begin(), map.upper_corner.end());
  const auto element = static_cast<CUtensorMapDataType>(map.element);
  const auto interleave = static_cast<CUtensorMapInterleave>(map.interleave);
  const auto swizzle = static_cast<CUtensorMapSwizzle>(map.swizzle);
  const auto fill =
      map.fills_nan ? CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA : CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
  constexpr auto kPromotion = CU_TENSOR_MAP_L2_PROMOTION_NONE;
  static_assert(static_cast<int>(MapElement::tf32_ftz) == CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ);

  CUtensorMap encoded{};
  if (lower_corner.empty()) {
    FLEET_CUDA(cuTensorMapEncodeTiled, &encoded, element, rank, base, shape.data(), strides.data(), box.data(),
               steps.data(), interleave, swizzle, kPromotion, fill);
  } else if (!map.wide) {
    FLEET_CUDA(cuTensorMapEncodeIm2col, &encoded, element, rank, base, shape.data(), strides.data(),
               lower_corner.data(), upper_corner.data(), box[0], box[1], steps.data(), interleave, swizzle, kPromotion,
               fill);
  } else {
#if CUDA_VERSION >= 12080
    FLEET_CUDA(cuTensorMapEncodeIm2colWide, &encoded, element, rank, base, shape.data(), strides.data(),
               lower_corner[0], upper_corner[0], box[0], box[1], steps.data(), interleave,
               CU_TENSOR_MAP_IM2COL_WIDE_MODE_W, swizzle, kPromotion, fill);
#else
    throw RunnerFault(RunnerFault::Kind::machine,
                      "a wide im2col map needs an agent that was built with CUDA 12.8 or later");
#endif
  }
  return {reinterpret_cast<const char*>(&encoded), sizeof encoded};
}

}  // namespace fleet
