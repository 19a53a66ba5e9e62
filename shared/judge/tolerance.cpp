#include "shared/judge/tolerance.hpp"

#include <algorithm>

namespace fleet {
namespace {

Tolerance gpuemu_preset(DType dtype) {
  return {dtype == DType::float16 || dtype == DType::bfloat16 ? 1e-3 : 1e-5, 0};
}

Tolerance gpucheck_preset(DType dtype) {
  switch (dtype) {
    case DType::float64: return {1e-10, 1e-7};
    case DType::float16: return {1e-2, 1e-2};
    case DType::bfloat16: return {5e-2, 5e-2};
    case DType::float8_e4m3fn: return {0.125, 0.125};
    case DType::float8_e5m2: return {0.25, 0.25};
    default: return {1e-4, 1e-4};
  }
}

/// Narrow types get fewer steps: sound kernels accumulate them in float32 and round only a few times.
double steps_allowed(DType dtype) {
  if (is_float8(dtype)) return 0.5;
  if (dtype == DType::bfloat16) return 4;
  return dtype == DType::float16 ? 8 : 64;
}

Tolerance automatic_preset(DType dtype, const Scale& scale) {
  const double rtol = steps_allowed(dtype) * traits(dtype).epsilon;
  const double accumulator_epsilon = std::min(traits(dtype).epsilon, traits(DType::float32).epsilon);
  return {(rtol * scale.rms) + (4 * accumulator_epsilon * scale.input_norm) + traits(dtype).smallest_positive, rtol};
}

Tolerance preset_tolerance(TolerancePreset preset, DType dtype, const Scale& scale) {
  if (!is_floating(dtype)) return {};
  if (preset == TolerancePreset::gpuemu) return gpuemu_preset(dtype);
  return preset == TolerancePreset::gpucheck ? gpucheck_preset(dtype) : automatic_preset(dtype, scale);
}

}  // namespace

DType precision_of(DType cell, DType output) {
  if (!is_floating(cell) || !is_floating(output)) return output;
  // Float8 is only a storage format, though tensor cores accumulate it with little more than float16's precision.
  if (is_float8(cell) && !is_float8(output)) return output == DType::bfloat16 ? output : DType::float16;
  return cell;
}

Tolerance resolve_tolerance(const Checks& checks, DType cell, DType output, const Scale& scale) {
  // An output dtype that the config promises is as good as the cell's.
  const bool narrowed = checks.output_dtype && traits(output).epsilon > traits(cell).epsilon;
  Tolerance tolerance = preset_tolerance(checks.preset, narrowed ? output : precision_of(cell, output), scale);
  for (const ToleranceSpec& given : checks.tolerances) {
    if (given.dtype != (is_floating(output) ? cell : output)) continue;
    tolerance = {given.atol.value_or(tolerance.atol), given.rtol.value_or(tolerance.rtol)};
  }
  return tolerance;
}

}  // namespace fleet
