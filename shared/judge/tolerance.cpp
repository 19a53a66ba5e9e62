#include "shared/judge/tolerance.hpp"

#include <algorithm>
#include <cmath>

#include "shared/judge/compare.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

/// Below this many elements, an output's rms is mostly chance.
constexpr std::size_t kFewElements = 32;

double norm_of(const Tensors& inputs) {
  double norm = 0;
  for (const TensorView& input : inputs) {
    if (is_floating(input.dtype)) norm = std::hypot(norm, take_census(input).rms * std::sqrt(input.size()));
  }
  return norm;
}

/// The magnitude that one in twenty of the finite, non-zero elements lies below, from an evenly spread sample.
double low_magnitude(const TensorView& tensor) {
  const std::size_t count = tensor.size();
  const std::size_t stride = (count / 512) | 1U;  // Odd, so that it does not stay in one column.
  std::vector<double> sample;
  for (std::size_t offset = 0; offset < count; offset += stride) {
    const double magnitude = std::fabs(static_cast<double>(element_at(tensor, offset)));
    if (std::isnormal(magnitude)) sample.push_back(magnitude);
  }
  if (sample.empty()) return 0;
  const auto low = sample.begin() + (std::ssize(sample) / 20);
  std::ranges::nth_element(sample, low);
  return *low;
}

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
  double cancellation = 4 * accumulator_epsilon * scale.input_norm;
  // That suits a sum, but would let anything pass for a mean. So it stays a small part of the expected value, unless
  // that is itself only the reference's rounding noise.
  if (scale.typical > 1e-13 * scale.input_norm) cancellation = std::min(cancellation, scale.typical / 1024);
  return {(rtol * scale.typical) + cancellation + traits(dtype).smallest_positive, rtol};
}

Tolerance preset_tolerance(TolerancePreset preset, DType dtype, const Scale& scale) {
  if (!is_floating(dtype)) return {};
  if (preset == TolerancePreset::gpuemu) return gpuemu_preset(dtype);
  return preset == TolerancePreset::gpucheck ? gpucheck_preset(dtype) : automatic_preset(dtype, scale);
}

}  // namespace

Scale measure_scale(const Tensors& inputs, const TensorView& expected, double rms) {
  // Large values, such as a mask's -1e9, must not excuse errors in the rest. So the rms counts only as far as the
  // output's small elements, or else its inputs, bear it out.
  const double bulk = 64 * low_magnitude(expected);
  const bool few = expected.size() < kFewElements;
  const double input_norm = few || rms > bulk ? norm_of(inputs) : 0;
  return {std::min(rms, std::max(bulk, input_norm)), few ? input_norm : 0};
}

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
