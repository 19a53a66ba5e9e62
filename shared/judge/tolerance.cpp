#include "shared/judge/tolerance.hpp"

#include <algorithm>
#include <cmath>

namespace fleet {
namespace {

Tolerance gpuemu_preset(DType dtype) {
  return {dtype == DType::float16 || dtype == DType::bfloat16 ? 1e-3 : 1e-5, 0};
}

Tolerance gpucheck_preset(DType dtype) {
  if (only_stores(dtype)) return {traits(dtype).epsilon, traits(dtype).epsilon};
  switch (dtype) {
    case DType::float64: return {1e-10, 1e-7};
    case DType::float16: return {1e-2, 1e-2};
    case DType::bfloat16: return {5e-2, 5e-2};
    default: return {1e-4, 1e-4};
  }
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

Tolerance preset_tolerance(const Checks& checks, DType dtype, const DimValues& dims) {
  if (!is_floating(dtype) || checks.preset == TolerancePreset::automatic) return {};
  return checks.preset == TolerancePreset::gpuemu ? gpuemu_preset(dtype) : scaled_as_gpucheck_does(checks, dtype, dims);
}

/// The dtype whose row of a preset holds: the cell's, unless that says nothing about the output.
DType precision_of(DType cell, DType output) {
  if (!is_floating(cell) || !is_floating(output)) return output;
  // Float8 is only a storage format, though tensor cores accumulate it with little more than float16's precision.
  if (only_stores(cell) && !only_stores(output)) return output == DType::bfloat16 ? output : DType::float16;
  return cell;
}

}  // namespace

Tolerance resolve_tolerance(const Checks& checks, DType cell, DType output, const DimValues& dims) {
  // An output dtype that the config promises is as good as the cell's, and for gpucheck, the lower precision always
  // decides.
  const bool narrowed = (checks.output_dtype || checks.preset == TolerancePreset::gpucheck) &&
                        traits(output).epsilon > traits(cell).epsilon;
  const bool keeps_float8 = checks.preset == TolerancePreset::gpucheck && only_stores(cell) && is_floating(output);
  const DType precision = keeps_float8 ? cell : precision_of(cell, output);
  return overridden(preset_tolerance(checks, narrowed ? output : precision, dims), checks.tolerances,
                    is_floating(output) ? cell : output);
}

bool is_automatic(const Checks& checks, DType cell, DType output) {
  const auto gives = [&](std::optional<double> ToleranceSpec::* part) {
    return std::ranges::any_of(checks.tolerances, [&](const ToleranceSpec& given) {
      return given.dtype == (is_floating(output) ? cell : output) && (given.*part).has_value();
    });
  };
  return checks.preset == TolerancePreset::automatic && !(gives(&ToleranceSpec::atol) && gives(&ToleranceSpec::rtol));
}

}  // namespace fleet
