#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "shared/base/members.hpp"
#include "shared/base/text.hpp"
#include "shared/tensor/tensor.hpp"

namespace fleet {

/// The element that best shows a wrong result. Values are text, since JSON has no NaN and no 64-bit integers.
struct Mismatch {
  std::string output;
  Shape index;
  std::string actual;
  std::string expected;
  double atol = 0;
  double rtol = 0;
  std::size_t wrong_elements = 0;
  std::size_t elements = 0;
  /// How many elements err by up to 1, 2, 10 and 100 times their tolerance, by more, and without bound.
  std::vector<std::size_t> histogram;
  /// Where the wrong ones lie and what they have in common, such as "only the last column"; may be empty.
  std::string pattern;
  /// How `auto` came to allow what it does for this element; empty under a given tolerance alone.
  std::string allowance;
  FLEET_MEMBERS(output, index, actual, expected, atol, rtol, wrong_elements, elements, histogram, pattern, allowance);
};

enum class FindingKind : std::uint8_t {
  values,
  mean_error,
  nan,
  inf,
  negative,
  shape,
  shape_not_preserved,
  dtype,
  encoding,
  output_count,
  output_names,
  overrun,
  changed_input,
  changed_gradient,
  nondeterminism,
  leak,
  exception,
  crash,
  out_of_memory,
  timeout,
  build,
  artifact_check,
  sanitizer,
  unchanged_state,
  check,
  distribution,
};

struct FindingWords {
  const char* name;
  /// A format over the members of a Finding.
  const char* sentence;
};

/// In the order of the kinds.
constexpr auto kFindingWords = std::to_array<FindingWords>({
    {"values", "{count} of {elements} outside the tolerance"},
    {"mean_error", "the errors' root mean square is {mean:.3g} units, outside the tolerance of {limit:.3g}"},
    {"nan", "{cause}: {count} of {elements} NaN{hint}"},
    {"inf", "{cause}: {count} of {elements} Inf{hint}"},
    {"negative", "invariant non_negative: {count} of {elements} negative{hint}"},
    {"shape", "the shape is {cause}, but the reference's is {detail}"},
    {"shape_not_preserved", "invariant shape_preserved: the shape is {cause}, but that of input {detail}"},
    {"dtype", "the dtype is {cause}, but output_dtype is {detail}"},
    {"encoding", "actual_encoding needs 16-bit integers, but the dtype is {cause}"},
    {"output_count", "the op returned {cause}, but the reference {detail}"},
    {"output_names", "the op's outputs are named {cause}, but the reference's {detail}"},
    {"overrun", "the op wrote {detail}"},
    {"changed_input", "the op changed its input '{output}'; if that is meant, {detail}"},
    {"changed_gradient",
     "the op changed the gradient that its backward pass was given, which a residual branch shares; if that is meant, "
     "give an input in_place = true"},
    {"nondeterminism", "it is to be deterministic, but two calls differ in {detail}"},
    {"leak", "it leaks: each of {total} calls left about {count} more bytes allocated"},
    {"exception", "{detail}"},
    {"crash", "{detail}"},
    {"out_of_memory", "{detail}"},
    {"timeout", "{detail}"},
    {"build", "{detail}"},
    {"artifact_check", "{detail}"},
    {"sanitizer", "{cause}: {detail}"},
    {"unchanged_state", "the op left '{output}' as it was, but the reference changes it"},
    {"check", "the check rejected its outputs: {detail}"},
    {"distribution", "over {total} calls, its values are not distributed as the reference's: {detail}"},
});

constexpr auto enum_names(FindingKind /*tag*/) {
  std::array<const char*, kFindingWords.size()> names{};
  std::ranges::transform(kFindingWords, names.begin(), &FindingWords::name);
  return names;
}

/// Where an output's wrong elements lie, and how they err.
struct WrongElements {
  /// The least and the greatest index along each axis.
  Shape low;
  Shape high;
  /// As a multiple of the tolerance; unset if it has no bound.
  std::optional<double> worst_error;
  /// The largest finite difference, which also ranks errors where none is allowed.
  double largest = 0;
  /// From -1, where all are too small, to 1.
  double bias = 0;
  /// A bit for each remainder that their offsets leave by 48.
  std::uint64_t residues = 0;
  FLEET_MEMBERS(low, high, worst_error, largest, bias, residues);
};

/// A message without what varies from run to run.
struct Gist {
  /// Addresses, folders, line numbers and measured numbers are left out.
  std::string text;
  /// The measured numbers.
  std::vector<double> measures;
  FLEET_MEMBERS(text, measures);
};

/// One thing that is wrong with the code under test. Decisions rest on these, and never on a reason's words.
struct Finding {
  FindingKind kind = FindingKind::values;
  /// The output or input that it concerns, or a suite's test; empty if none.
  std::string output;
  /// What sets it apart within its kind: a rule, a shape, an exception's class, a signal.
  std::string cause;
  /// What only its words need. Like `total` and the rest from there on, it is not stored.
  std::string detail;
  /// Of wrong elements, leaked bytes, registers or like errors; 0 where nothing is counted.
  std::size_t count = 0;
  Gist gist;
  /// Empty where it lies in no case.
  std::string case_id;
  std::optional<WrongElements> elements;

  std::size_t total = 0;
  /// How many of the reference's own elements break the rule.
  std::size_t count_in_reference = 0;
  double mean_units = 0;
  double mean_limit = 0;
  std::string region;
  bool is_one_of_several = false;
  bool is_of_repeat = false;
  FLEET_MEMBERS(kind, output, cause, count, gist, case_id, elements);
};

using Findings = std::vector<Finding>;

std::string describe(const Finding& finding);

}  // namespace fleet
