#include "shared/judge/judge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shared/base/error.hpp"
#include "shared/judge/compare.hpp"
#include "shared/judge/output_judge.hpp"
#include "shared/judge/quantised.hpp"
#include "shared/judge/reading.hpp"

namespace fleet {
namespace {

/// Nothing that comes after it would count.
bool is_stuck(const Judgement& judgement) {
  return judgement.status == CellStatus::error || judgement.wants_draws;
}

Judgement wrong_shape(const std::string& output, const Shape& actual, const Shape& expected) {
  return failed_with({FindingKind::shape, output, format_shape(actual), format_shape(expected)});
}

bool fits(const Strings& selection, const JudgedOutput& output) {
  try {
    return !pick(selection, output.expected.shape, output.circumstances.dims).offsets.empty();
  } catch (const InputError&) {
    return false;
  }
}

/// What the config promises of an output, besides its values.
Judgement check_form(const JudgedOutput& output) {
  const TensorView& actual = output.actual;
  const Checks& checks = output.checks;
  const std::string& name = output.expected.name;
  Judgement all;
  if (checks.output_dtype && actual.dtype != *checks.output_dtype)
    add_judgement(all, failed_with({FindingKind::dtype, name, name_of(actual.dtype), name_of(*checks.output_dtype)}));
  if (checks.invariants.shape_preserved && !is_state(name) && !output.inputs.empty() &&
      actual.shape != output.inputs.front().shape && output.circumstances.paddings.empty()) {
    const TensorView& input = output.inputs.front();
    add_judgement(all, failed_with({FindingKind::shape_not_preserved, name, format_shape(actual.shape),
                                    fmt::format("'{}' is {}", input.name, format_shape(input.shape))}));
  }
  return all;
}

Judgement judge_region(const JudgedOutput& output, const Region& region) {
  const Picked got = pick(region.actual, output.actual.shape, output.circumstances.dims);
  const Picked wanted = pick(region.expected, output.expected.shape, output.circumstances.dims);
  if (got.shape != wanted.shape)
    throw InputError(fmt::format("it has the shape {} in the op's output, but {} in the reference's",
                                 format_shape(got.shape), format_shape(wanted.shape)));
  Judgement judgement = judge_part(output, got, wanted);
  for (Finding& finding : judgement.findings) finding.region = join(region.actual);
  return judgement;
}

void judge_regions(const JudgedOutput& output, Judgement& all) {
  for (const Region& region : output.own->regions) {
    try {
      if (!is_stuck(all)) add_judgement(all, judge_region(output, region));
    } catch (const InputError& error) {
      if (!output.circumstances.is_hostile) {
        add_judgement(all, obstructed(fmt::format("a region cannot be compared: {}", error.what())));
      } else if (region.actual == region.expected && output.actual.shape != output.expected.shape &&
                 fits(region.expected, output)) {
        // An unusual shape may leave no room for a region, but that is no excuse for an output of the wrong shape.
        add_judgement(all, wrong_shape(output.expected.name, output.actual.shape, output.expected.shape));
      }
    }
  }
}

/// A digest has a column for each stretch of the output: its first element, and under that, a signed sum of all.
Judgement judge_digest(const JudgedOutput& output, const Shape& whole) {
  Judgement judgement = judge_values(output);
  if (!judgement.mismatch || output.actual.shape.size() != 2) return judgement;
  Mismatch& mismatch = *judgement.mismatch;
  const auto columns = static_cast<std::size_t>(output.actual.shape.back());
  const std::size_t stretch = ((element_count(whole) + columns - 1) / columns) | 1U;
  const bool is_sum = mismatch.index.front() == 1;
  mismatch.pattern = fmt::format("an output this large is compared by one element and a signed sum for each {}{}",
                                 stretch, is_sum ? "; this is the sum from that element on" : "");
  mismatch.index = unravel(static_cast<std::size_t>(mismatch.index.back()) * stretch, whole);
  return judgement;
}

/// Such an output is a quantiser's, and as codes without a scale, it gets just the rounding that each of them needs.
bool is_promised_float8(const JudgedOutput& output) {
  const Checks& checks = output.checks;
  const DType dtype = output.actual.dtype;
  return checks.output_dtype == dtype && only_stores(dtype) && !is_code(dtype) && output.own == nullptr &&
         is_automatic(checks, output.cell, dtype);
}

Judgement judge_whole(const JudgedOutput& output, const Reading& reading) {
  const std::string& name = output.expected.name;
  if (output.checks.random) return judge_numbers(output);
  if (const Quantised* group = find_group(output.checks, name))
    return judge_quantised(output, *group, reading.actual, reading.expected);
  if (is_quantised(output.checks, name)) return {};
  if (is_promised_float8(output) && output.checks.subset.empty())
    return judge_quantised(output, {name}, reading.actual, reading.expected);
  if (const std::optional<Picked> written = reading.find_written(output.actual))
    return written->offsets.empty() ? Judgement{} : judge_part(output, *written, *written);
  const Shape whole = reading.expected_shape(output.expected);
  return whole != output.expected.shape ? judge_digest(output, whole) : judge_values(output);
}

Judgement judge_output(JudgedOutput output, const Reading& reading) {
  const std::string& name = output.expected.name;
  const bool has_regions = output.own != nullptr && !output.own->regions.empty();
  const bool is_left_to_check = output.checks.check && !output.checks.random && is_result(output.checks, name);
  const Shape got = reading.actual_shape(output.actual);
  const Shape wanted = reading.expected_shape(output.expected);
  if (!has_regions && !is_left_to_check && (got != wanted || output.actual.shape != output.expected.shape))
    return wrong_shape(name, got, wanted);
  Judgement all = check_form(output);
  if (output.own != nullptr && output.own->encodes_bfloat16) {
    const DType dtype = std::exchange(output.actual.dtype, DType::bfloat16);
    if (dtype != DType::uint16 && dtype != DType::int16) {
      add_judgement(all, failed_with({FindingKind::encoding, name, name_of(dtype)}));
      return all;
    }
  }
  if (has_regions) {
    judge_regions(output, all);
  } else {
    add_judgement(all, is_left_to_check ? judge_numbers(output) : judge_whole(output, reading));
  }
  return all;
}

/// `given_names` are those that the op gave its outputs.
Judgement check_names(const Checks& checks, const Tensors& actual, const Tensors& expected,
                      const Strings& given_names) {
  if (checks.check && !checks.random) return {};
  if (actual.size() != expected.size())
    return failed_with(
        {FindingKind::output_count, "", count_of(actual.size(), "output"), std::to_string(expected.size())});
  for (const OutputChecks& own : checks.outputs) {
    if (!contains(given_names, own.name)) require_output(expected, "compare", own.name);
  }
  for (const Quantised& group : checks.quantised) require_output(expected, "quantised", group.codes);
  return {};
}

/// It speaks of one of several outputs by its name, and knows what that one is for.
Judgement judge_one(JudgedOutput output, const Reading& reading) {
  const std::string name = output.expected.name;
  const std::vector<OutputChecks>& compared = output.checks.outputs;
  const bool single = reading.expected.size() == 1;
  const auto own = single ? compared.begin() : std::ranges::find(compared, name, &OutputChecks::name);
  Checks checks = output.checks;
  checks.output_dtype = promised_dtype(checks, name);
  Judgement one = judge_output({checks, own != compared.end() ? &*own : nullptr, output.cell, output.inputs,
                                output.circumstances, output.draws, output.actual, output.expected, output.expected},
                               reading);
  one.has_overflowed = one.has_overflowed && !is_gradient(checks, name);
  one.is_telling = one.is_telling && !is_state(name);
  for (Finding& finding : one.findings) finding.is_one_of_several = !single;
  if (!single && !one.obstacle.empty()) one.obstacle = fmt::format("output '{}': {}", name, one.obstacle);
  return one;
}

}  // namespace

void add_judgement(Judgement& all, Judgement one) {
  all.worst_error = std::max(all.worst_error, one.worst_error);
  all.compared += one.compared;
  all.is_telling = all.is_telling || one.is_telling;
  all.has_overflowed = all.has_overflowed || one.has_overflowed;
  all.is_partial = all.is_partial || one.is_partial || (one.wants_draws && all.status != CellStatus::passed);
  for (const auto& name : one.vacuous_outputs) append_unique(all.vacuous_outputs, name);
  if (all.status == CellStatus::passed) {
    all.status = one.status;
    all.obstacle = std::move(one.obstacle);
    all.trace = std::move(one.trace);
    all.mismatch = std::move(one.mismatch);
    all.wants_draws = one.wants_draws;
  }
  if (all.status == CellStatus::failed) std::ranges::move(one.findings, std::back_inserter(all.findings));
}

Judgement obstructed(std::string obstacle) {
  return {.status = CellStatus::error, .obstacle = std::move(obstacle)};
}

Judgement failed_with(Finding finding) {
  return {CellStatus::failed, {std::move(finding)}};
}

std::string describe(const Judgement& judgement) {
  const Findings& findings = judgement.findings;
  if (findings.empty()) return judgement.obstacle;
  const FindingKind first = findings.front().kind;
  const bool is_of_memory =
      first == FindingKind::overrun || first == FindingKind::changed_input || first == FindingKind::changed_gradient;
  return describe(findings.front()) + (is_of_memory && findings.size() > 1 ? '\n' + describe(findings[1]) : "");
}

bool is_gradient(const Checks& checks, std::string_view output) {
  return std::ranges::any_of(checks.gradients, [&](const std::string& input) {
    return input.ends_with('*') ? output.starts_with("grad." + input.substr(0, input.size() - 1))
                                : output == "grad." + input;
  });
}

bool is_result(const Checks& checks, std::string_view output) {
  return !is_gradient(checks, output) && !is_state(output);
}

Checks without_gradients(Checks checks) {
  std::erase_if(checks.outputs, [&](const OutputChecks& own) { return is_gradient(checks, own.name); });
  std::erase_if(checks.output_dtypes, [&](const auto& promise) { return is_gradient(checks, promise.first); });
  checks.gradients.clear();
  return checks;
}

Judgement judge(const Checks& checks, DType cell, const Tensors& inputs, const Tensors& actual, const Tensors& expected,
                const Draws& draws, const Circumstances& circumstances) {
  if (expected.empty()) return obstructed("the reference returned no output");
  try {
    const Reading reading(checks, inputs, actual, expected, circumstances);
    Judgement all = check_names(checks, reading.actual, reading.expected, names_of(actual));
    const bool has_each = all.status == CellStatus::passed;
    for (const Finding& finding : reading.findings) add_judgement(all, failed_with(finding));
    for (const TensorView& wanted : reading.expected) {
      // A backward pass starts from the outputs, which come first.
      if (is_stuck(all) || (is_gradient(checks, wanted.name) && all.has_overflowed && circumstances.is_hostile)) break;
      const TensorView* got = find_tensor(reading.actual, wanted.name);
      if (got == nullptr && reading.expected.size() == 1 && !reading.actual.empty()) got = reading.actual.data();
      if (got != nullptr) {
        add_judgement(all, judge_one({checks, nullptr, cell, inputs, circumstances, draws, *got, wanted}, reading));
      } else if (has_each && !(checks.check && is_result(checks, wanted.name))) {
        add_judgement(all, failed_with({FindingKind::output_names, wanted.name, join(names_of(reading.actual)),
                                        join(names_of(reading.expected))}));
      }
    }
    return all;
  } catch (const InputError& error) {
    return obstructed(error.what());
  }
}

}  // namespace fleet
