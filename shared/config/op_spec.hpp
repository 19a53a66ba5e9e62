#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shared/base/environment.hpp"
#include "shared/base/json_fwd.hpp"
#include "shared/cases/expression.hpp"
#include "shared/config/checks.hpp"
#include "shared/config/kernel_spec.hpp"
#include "shared/config/suite_spec.hpp"
#include "shared/protocol/benchmark.hpp"
#include "shared/tensor/dtype.hpp"

// What an agent needs in order to run an op: the config with every default resolved.

namespace fleet {

enum class Framework : std::uint8_t { numpy, pytorch, jax, tensorflow };
constexpr auto enum_names(Framework /*tag*/) {
  return std::array{"numpy", "pytorch", "jax", "tensorflow"};
}

/// What a case's random floats are like.
enum class ValueKind : std::uint8_t {
  normal,
  shifted,
  clustered,
  negative,
  wide,
  tiny,
  ties,
  constant,
  large,
  opposite,
  holes,
  zeros,
  unused,
  special
};
constexpr auto enum_names(ValueKind /*tag*/) {
  return std::array{"normal",   "shifted", "clustered", "negative", "wide",  "tiny",   "ties",
                    "constant", "large",   "opposite",  "holes",    "zeros", "unused", "special"};
}

/// How an input lies in memory, or comes to lie there.
enum class Layout : std::uint8_t {
  contiguous,
  transposed,
  sliced,
  misaligned,
  strided,
  channels_last,
  offset,
  broadcast,
  reused,
  side_stream,
  vast
};
constexpr auto enum_names(Layout /*tag*/) {
  return std::array{"contiguous", "transposed", "sliced", "misaligned",  "strided", "channels_last",
                    "offset",     "broadcast",  "reused", "side_stream", "vast"};
}

enum class Fill : std::uint8_t { random, zeros, ones, causal };
constexpr auto enum_names(Fill /*tag*/) {
  return std::array{"random", "zeros", "ones", "causal"};
}

/// Where a piece of the user's code is.
struct EntryPoint {
  enum class Kind : std::uint8_t { module, file, script, kernel };

  Kind kind = Kind::module;
  /// A module's dotted name, or a path relative to the config file.
  std::string location;
  /// Empty for a script, and for a module that leaves the function to be found by the op's name.
  std::string function;

  std::string describe() const { return function.empty() ? location : location + ":" + function; }
  bool operator==(const EntryPoint&) const = default;
};
constexpr auto enum_names(EntryPoint::Kind /*tag*/) {
  return std::array{"module", "file", "script", "kernel"};
}
FLEET_DECLARE_JSON(EntryPoint);

struct InputSpec {
  std::string name;
  /// Expressions of the dims.
  Strings shape;
  /// Unset: the cell's.
  std::optional<DType> dtype;
  /// Empty, or the least and greatest value, as numbers or expressions of the dims.
  Strings range;
  Fill fill = Fill::random;
  /// The op may change it.
  bool in_place = false;
};
FLEET_DECLARE_JSON(InputSpec);

struct Scalar {
  std::string name;
  /// As Python's json module reads it, so Infinity and NaN are allowed.
  std::string literal;
  /// A reference gets it only if it has such a parameter.
  bool is_option = false;
};
FLEET_DECLARE_JSON(Scalar);

/// A list of values, an expression of other dims, or a range.
struct DimSpec {
  std::string name;
  std::vector<std::int64_t> values;
  std::string expression;
  std::int64_t min = 1;
  /// Unset: the generator's choice.
  std::optional<std::int64_t> max;
  std::int64_t multiple_of = 1;
  /// The config names it, and so promises that the op takes its values.
  bool is_declared = false;
  bool has_min = false;
};
FLEET_DECLARE_JSON(DimSpec);

/// One back end's implementation of an op.
struct Twin {
  Vendor vendor = Vendor::cpu;
  EntryPoint implementation;
  /// The option's value that it does not support; empty if it does.
  std::string lack;
};
FLEET_DECLARE_JSON(Twin);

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
};
FLEET_DECLARE_JSON(BenchmarkSpec);

/// What one run asks of the benchmarks that the config declares.
struct BenchmarkChoice {
  bool skip = false;
  /// Empty: all.
  Strings names;
  /// In place of each op's own.
  std::optional<double> min_effect;
  /// Without the speed-up and the roofline, which cost device time of their own.
  bool times_only = false;
};
FLEET_DECLARE_JSON(BenchmarkChoice);

struct OpSpec {
  /// With the option that is not at its default, if any: "blur[ks=2]".
  std::string name;
  /// Without it.
  std::string family;
  /// Unset where the config declares nothing to run.
  std::optional<EntryPoint> implementation;
  EntryPoint reference;
  std::optional<EntryPoint> make_inputs;
  std::vector<Framework> frameworks{Framework::numpy};
  Framework reference_framework = Framework::numpy;
  DType reference_dtype = DType::float64;
  bool reference_on_gpu = false;
  bool external = false;
  std::string environment;
  /// For the processes of the op and its reference.
  Variables variables;

  std::vector<InputSpec> inputs;
  std::vector<Scalar> scalars;
  /// Each expression comes after the dims that it uses.
  std::vector<DimSpec> dims;
  /// Unset: the generator's choice.
  std::optional<int> cases;
  std::uint64_t seed = 0;
  /// Unset: the usual ones.
  std::optional<std::vector<ValueKind>> values;
  /// Unset: the usual ones, which the op may refuse.
  std::optional<std::vector<Layout>> layouts;
  /// One case has an input of more than 2³¹ elements.
  bool huge = false;
  /// The inputs whose gradients are compared too.
  Strings gradients;
  Checks checks;
  std::vector<ExpectedFailure> expected_failures;
  /// Empty where `implementation` serves every arch.
  std::vector<Twin> twins;
  BenchmarkSpec benchmark;
  /// Set where the implementation is of the kind `kernel`.
  std::optional<KernelSpec> kernel;
  /// Set for a suite, which has no implementation or reference.
  std::optional<SuiteSpec> suite;
  /// Those that the config tests it in.
  std::vector<DType> dtypes;
  /// Where the config defines it; 0 if --set does.
  int line = 0;
};
FLEET_DECLARE_JSON(OpSpec);

/// Null if the op has none for the vendor.
const Twin* find_twin(const OpSpec& op, Vendor vendor);
/// With that vendor's twin as its implementation, or with none if it has only others.
OpSpec as_run_by(OpSpec op, Vendor vendor);

enum class Sanitizer : std::uint8_t { memcheck, racecheck, initcheck, synccheck };
constexpr auto enum_names(Sanitizer /*tag*/) {
  return std::array{"memcheck", "racecheck", "initcheck", "synccheck"};
}

/// Which failures block a run that has a base.
enum class FailOn : std::uint8_t { all, new_only };
constexpr auto enum_names(FailOn /*tag*/) {
  return std::array{"all", "new"};
}

/// What all of a run's cells share.
struct RunSettings {
  /// The config file's folder, relative to the snapshot's root.
  std::string directory = ".";
  Strings python_path{"."};
  Strings build_command;
  Variables build_variables;
  double build_timeout = 200;
  double test_timeout = 300;
  FailOn fail_on = FailOn::all;
  bool fail_on_regression = true;
  /// By how much a worst error may grow, as a fraction of its tolerance.
  double warn_threshold = 0.1;
  std::vector<Sanitizer> sanitizers;
  std::vector<Profiler> profilers;
  /// The id of the one case to run, whose tensors are then kept. Empty: all.
  std::string only_case;
  BenchmarkChoice benchmarks;
  /// In the whole run.
  std::size_t benchmark_count = 0;
};
FLEET_DECLARE_JSON(RunSettings);

}  // namespace fleet
