#include "shared/judge/tolerance.hpp"

#include <algorithm>
#include <cmath>

#include "shared/judge/compare.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

/// Below this many elements, an output's rms is mostly chance.
constexpr std::size_t kFewElements = 32;
/// Well below the error of TF32.
constexpr double kMostSummingSteps = 512;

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
  const double accumulator_epsilon = std::min(traits(dtype).epsilon, traits(DType::float32).epsilon);
  // Adding one term after another is sound, and errs by the root of their number.
  const double rtol = (steps_allowed(dtype) * traits(dtype).epsilon) +
                      (std::min(std::sqrt(scale.terms), kMostSummingSteps) * accumulator_epsilon);
  double cancellation = 4 * accumulator_epsilon * scale.input_norm;
  // That suits a sum, but would let anything pass for a mean. So it stays a small part of the expected value, unless
  // that is itself only the reference's rounding noise.
  if (scale.typical > 1e-13 * scale.input_norm) cancellation = std::min(cancellation, scale.typical / 1024);
  return {(rtol * scale.typical) + cancellation + traits(dtype).smallest_positive, rtol};
}

Tolerance overridden(Tolerance tolerance, const std::vector<ToleranceSpec>& overrides, DType dtype) {
  for (const ToleranceSpec& given : overrides) {
    if (given.dtype == dtype) tolerance = {given.atol.value_or(tolerance.atol), given.rtol.value_or(tolerance.rtol)};
  }
  return tolerance;
}

Tolerance scaled_as_gpucheck_does(const Checks& checks, DType dtype, const DimValues& dims) {
  Tolerance tolerance = overridden(gpucheck_preset(dtype), checks.preset_overrides, dtype);
  if (!checks.k_dim.empty())
    tolerance.atol *= std::sqrt(static_cast<double>(std::max<std::int64_t>(evaluate(checks.k_dim, dims), 1)) / 128);
  return checks.baseline_2x ? Tolerance{2 * tolerance.atol, 2 * tolerance.rtol} : tolerance;
}

Tolerance preset_tolerance(const Checks& checks, DType dtype, const Scale& scale, const DimValues& dims) {
  if (!is_floating(dtype)) return {};
  if (checks.preset == TolerancePreset::gpuemu) return gpuemu_preset(dtype);
  return checks.preset == TolerancePreset::gpucheck ? scaled_as_gpucheck_does(checks, dtype, dims)
                                                    : automatic_preset(dtype, scale);
}

double count_terms(const Tensors& inputs, const TensorView& output) {
  std::int64_t terms = 1;
  for (const TensorView& input : inputs) {
    terms = std::max(terms, static_cast<std::int64_t>(input.size() / std::max<std::size_t>(output.size(), 1)));
    for (const std::int64_t extent : input.shape) terms = std::max(terms, extent);
  }
  return static_cast<double>(terms);
}

}  // namespace

Scale measure_scale(const Tensors& inputs, const TensorView& expected, double rms) {
  // Large values, such as a mask's -1e9, must not excuse errors in the rest. So the rms counts only as far as the
  // output's small elements, or else its inputs, bear it out.
  const double bulk = 64 * low_magnitude(expected);
  const bool few = expected.size() < kFewElements;
  const double input_norm = few || rms > bulk ? norm_of(inputs) : 0;
  return {std::min(rms, std::max(bulk, input_norm)), few ? input_norm : 0, count_terms(inputs, expected)};
}

DType precision_of(DType cell, DType output) {
  if (!is_floating(cell) || !is_floating(output)) return output;
  // Float8 is only a storage format, though tensor cores accumulate it with little more than float16's precision.
  if (is_float8(cell) && !is_float8(output)) return output == DType::bfloat16 ? output : DType::float16;
  return cell;
}

Tolerance resolve_tolerance(const Checks& checks, DType cell, DType output, const Scale& scale, const DimValues& dims) {
  // An output dtype that the config promises is as good as the cell's, and for gpucheck, the lower precision always
  // decides.
  const bool narrowed = (checks.output_dtype || checks.preset == TolerancePreset::gpucheck) &&
                        traits(output).epsilon > traits(cell).epsilon;
  const bool keeps_float8 = checks.preset == TolerancePreset::gpucheck && is_float8(cell) && is_floating(output);
  const DType precision = keeps_float8 ? cell : precision_of(cell, output);
  return overridden(preset_tolerance(checks, narrowed ? output : precision, scale, dims), checks.tolerances,
                    is_floating(output) ? cell : output);
}

bool is_automatic(const Checks& checks, DType cell, DType output) {
  return checks.preset == TolerancePreset::automatic &&
         std::ranges::count(checks.tolerances, is_floating(output) ? cell : output, &ToleranceSpec::dtype) == 0;
}

}  // namespace fleet
