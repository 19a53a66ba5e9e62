#pragma once

#include "shared/spec/case_space.hpp"

namespace fleet {

constexpr double kDefaultMinEffect = 0.02;

/// Throws InputError, about `what`, unless `fraction` can be the least change that counts.
void require_min_effect(std::string_view what, double fraction);

/// In a benchmark's `flops` and `bytes`, the size of one element of the cell's dtype.
constexpr const char* kItemSize = "itemsize";

struct BenchmarkSpec {
  /// Every dim that is not an expression. Empty: the op is not timed.
  std::vector<DimValues> cases;
  /// Empty: every dtype.
  std::vector<DType> dtypes;
  /// Expressions of the dims; both or neither.
  std::string flops;
  std::string bytes;
  double min_effect = kDefaultMinEffect;
  /// What the speed-up is over.
  std::optional<EntryPoint> rival;
  Framework rival_framework = Framework::numpy;
  FLEET_MEMBERS(cases, dtypes, flops, bytes, min_effect, rival, rival_framework);
};

/// What one run asks of the benchmarks that the config declares.
struct BenchmarkChoice {
  bool skip = false;
  /// Empty: all.
  Strings names;
  /// In place of each op's own.
  std::optional<double> min_effect;
  /// Without the speed-up and the roofline, which cost device time of their own.
  bool times_only = false;
  FLEET_MEMBERS(skip, names, min_effect, times_only);
};

}  // namespace fleet
