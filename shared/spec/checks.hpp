#pragma once

#include <array>
#include <map>
#include <optional>

#include "shared/base/json_fwd.hpp"
#include "shared/base/text.hpp"
#include "shared/spec/entry_point.hpp"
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

/// Outputs that are lists along one axis, whose entries may come in any order that is the same for all of them.
struct Unordered {
  /// Empty: all.
  Strings outputs;
  std::int64_t axis = -1;
  FLEET_MEMBERS(outputs, axis);
};

/// Outputs that stand for values together: codes, times some scales, over some others.
struct Quantised {
  std::string codes;
  Strings scales;
  Strings divided_by;
  /// How many codes share a scale, along the last axes. Empty: as their shapes say.
  std::vector<std::int64_t> block;
  FLEET_MEMBERS(codes, scales, divided_by, block);
};

/// The blocks that a simulated launch runs.
struct Subset {
  /// Its place among a call's launches. Unset where there is to be only one.
  std::optional<std::int64_t> launch;
  /// A block must be in each of these lists. Negative ids count from the end.
  std::vector<std::vector<std::int64_t>> blocks;
  FLEET_MEMBERS(launch, blocks);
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
  /// By output, in place of that.
  std::map<std::string, DType> output_dtypes;
  std::vector<OutputChecks> outputs;
  std::optional<Unordered> unordered;
  std::vector<Quantised> quantised;
  /// The user's own, in place of the comparison.
  std::optional<EntryPoint> check;
  /// It is judged by its distribution.
  bool random = false;
  /// The scalar that has a new value in each call; may be empty.
  std::string seed_argument;
  std::vector<Subset> subset;
  /// The same inputs must give the same bits.
  bool deterministic = false;
  /// The inputs whose gradients are compared too. A name that ends in * stands for all that begin so.
  Strings gradients;

  // For gpucheck's preset.
  std::string k_dim;
  bool baseline_2x = false;
  std::vector<ToleranceSpec> preset_overrides;
  FLEET_MEMBERS(preset, tolerances, precision, check_nan, check_inf, invariants, output_dtype, outputs, deterministic,
                k_dim, gradients, baseline_2x, preset_overrides, output_dtypes, unordered, quantised, check, random,
                seed_argument, subset);
  FLEET_KEYS(precision, check_nan, check_inf, deterministic, baseline_2x);
};

/// Whether its outputs may rightly differ from the reference's, and from call to call, by more than rounding.
inline bool has_freedom(const Checks& checks) {
  return checks.unordered || !checks.quantised.empty() || checks.check || checks.random;
}

struct ExpectedFailure {
  /// Selectors. Either list stands for all where it is empty.
  Strings archs;
  std::vector<DType> dtypes;
  std::string reason;
  FLEET_MEMBERS(archs, dtypes, reason);
};

}  // namespace fleet
