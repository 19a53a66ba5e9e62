#pragma once

#include <array>
#include <optional>

#include "shared/base/json_fwd.hpp"
#include "shared/base/text.hpp"
#include "shared/tensor/dtype.hpp"

namespace fleet {

enum class TolerancePreset : std::uint8_t { automatic, gpuemu, gpucheck };
constexpr auto enum_names(TolerancePreset /*tag*/) {
  return std::array{"auto", "gpuemu", "gpucheck"};
}

/// What an op does on purpose, though it costs accuracy.
FLEET_ENUM(Precision, tf32, half_accumulation);

struct ToleranceSpec {
  DType dtype = DType::float32;
  std::optional<double> atol;
  std::optional<double> rtol;
  FLEET_MEMBERS(dtype, atol, rtol);
};

struct Invariants {
  bool non_negative = false;
  bool shape_preserved = false;
  bool no_nan = false;
  bool no_inf = false;
  FLEET_MEMBERS(non_negative, shape_preserved, no_nan, no_inf);
};

/// For each leading axis, an index or a slice as Python writes them, with expressions for numbers.
struct Region {
  Strings actual;
  Strings expected;
  FLEET_MEMBERS(actual, expected);
};

/// How one output is compared, in place of the op's tolerances and `check_nan`.
struct OutputChecks {
  std::string name;
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
  /// The op returns bfloat16's bits as integers.
  bool encodes_bfloat16 = false;
  /// Empty: all of it.
  std::vector<Region> regions;
  FLEET_MEMBERS(name, rtol, atol, equal_nan, encodes_bfloat16, regions);
};

/// What the judge holds an op's outputs to.
struct Checks {
  TolerancePreset preset = TolerancePreset::automatic;
  /// Later entries win.
  std::vector<ToleranceSpec> tolerances;
  std::vector<Precision> precision;
  bool check_nan = true;
  bool check_inf = true;
  Invariants invariants;
  /// Unset: any.
  std::optional<DType> output_dtype;
  std::vector<OutputChecks> outputs;
  /// The same inputs must give the same bits.
  bool deterministic = false;
  /// The inputs whose gradients are compared too.
  Strings gradients;

  // For gpucheck's preset.
  std::string k_dim;
  bool baseline_2x = false;
  std::vector<ToleranceSpec> preset_overrides;
  FLEET_MEMBERS(preset, tolerances, precision, check_nan, check_inf, invariants, output_dtype, outputs, deterministic,
                k_dim, gradients, baseline_2x, preset_overrides);
  FLEET_KEYS(precision, check_nan, check_inf, output_dtype, deterministic, baseline_2x);
};

struct ExpectedFailure {
  /// Selectors. Either list stands for all where it is empty.
  Strings archs;
  std::vector<DType> dtypes;
  std::string reason;
  FLEET_MEMBERS(archs, dtypes, reason);
};

}  // namespace fleet
