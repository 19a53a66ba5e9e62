#include "shared/judge/judge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "shared/base/error.hpp"
#include "shared/judge/compare.hpp"
#include "shared/judge/output_judge.hpp"
#include "shared/judge/regions.hpp"

namespace fleet {
namespace {

Strings names_of(const Tensors& tensors) {
  Strings names;
  for (const TensorView& tensor : tensors) names.push_back(tensor.name);
  return names;
}

/// The first that does not pass settles the status. Later ones add their findings.
void add(Judgement& all, Judgement one) {
  all.worst_error = std::max(all.worst_error, one.worst_error);
  all.compared += one.compared;
  all.is_telling = all.is_telling || one.is_telling;
  all.has_overflowed = all.has_overflowed || one.has_overflowed;
  all.is_partial = all.is_partial || one.is_partial || (one.wants_draws && all.status != CellStatus::passed);
  for (const auto& name : one.vacuous_outputs) append_unique(all.vacuous_outputs, name);
  if (all.status == CellStatus::passed) {
    all.status = one.status;
    all.obstacle = std::move(one.obstacle);
    all.mismatch = std::move(one.mismatch);
    all.wants_draws = one.wants_draws;
  }
  if (all.status == CellStatus::failed) std::ranges::move(one.findings, std::back_inserter(all.findings));
}

/// Nothing that comes after it would count.
bool is_stuck(const Judgement& judgement) {
  return judgement.status == CellStatus::error || judgement.wants_draws;
}

Judgement obstructed(std::string obstacle) {
  return {.status = CellStatus::error, .obstacle = std::move(obstacle)};
}

Judgement wrong_shape(const JudgedOutput& output) {
  return failed_with({FindingKind::shape, output.expected.name, format_shape(output.actual.shape),
                      format_shape(output.expected.shape)});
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
    add(all, failed_with({FindingKind::dtype, name, name_of(actual.dtype), name_of(*checks.output_dtype)}));
  if (checks.invariants.shape_preserved && !output.inputs.empty() && actual.shape != output.inputs.front().shape) {
    const TensorView& input = output.inputs.front();
    add(all, failed_with({FindingKind::shape_not_preserved, name, format_shape(actual.shape),
                          fmt::format("'{}' is {}", input.name, format_shape(input.shape))}));
  }
  return all;
}

TensorView gather(const TensorView& tensor, const Picked& picked, std::vector<std::byte>& room) {
  const std::size_t bytes = traits(tensor.dtype).bytes;
  room.resize(picked.offsets.size() * bytes);
  for (std::size_t i = 0; i < picked.offsets.size(); ++i)
    std::memcpy(&room[i * bytes], tensor.data + (picked.offsets[i] * bytes), bytes);
  return {tensor.name, tensor.dtype, picked.shape, room.data()};
}

Judgement judge_region(JudgedOutput part, const Region& region) {
  const Picked got = pick(region.actual, part.actual.shape, part.circumstances.dims);
  const Picked wanted = pick(region.expected, part.expected.shape, part.circumstances.dims);
  if (got.shape != wanted.shape)
    throw InputError(fmt::format("it has the shape {} in the op's output, but {} in the reference's",
                                 format_shape(got.shape), format_shape(wanted.shape)));
  std::array<std::vector<std::byte>, 2> rooms;
  const Shape whole = part.actual.shape;
  part.actual = gather(part.actual, got, rooms[0]);
  part.expected = gather(part.expected, wanted, rooms[1]);
  part.picked = wanted.offsets;
  Judgement judgement = judge_values(part);
  if (auto& mismatch = judgement.mismatch) {
    std::size_t offset = 0;
    for (std::size_t axis = 0; axis < got.shape.size(); ++axis)
      offset = (offset * static_cast<std::size_t>(got.shape[axis])) + static_cast<std::size_t>(mismatch->index[axis]);
    mismatch->index = unravel(got.offsets[offset], whole);
  }
  for (Finding& finding : judgement.findings) finding.region = join(region.actual);
  return judgement;
}

Judgement judge_output(JudgedOutput output) {
  const auto regions = output.own != nullptr ? std::span(output.own->regions) : std::span<const Region>();
  if (regions.empty() && output.actual.shape != output.expected.shape) return wrong_shape(output);
  Judgement all = check_form(output);
  if (output.own != nullptr && output.own->encodes_bfloat16) {
    const DType dtype = std::exchange(output.actual.dtype, DType::bfloat16);
    if (dtype != DType::uint16 && dtype != DType::int16) {
      add(all, failed_with({FindingKind::encoding, output.expected.name, name_of(dtype)}));
      return all;
    }
  }
  if (regions.empty()) add(all, judge_values(output));
  for (const Region& region : regions) {
    try {
      if (!is_stuck(all)) add(all, judge_region(output, region));
    } catch (const InputError& error) {
      if (!output.circumstances.is_hostile) {
        add(all, obstructed(fmt::format("a region cannot be compared: {}", error.what())));
      } else if (region.actual == region.expected && output.actual.shape != output.expected.shape &&
                 fits(region.expected, output)) {
        // An unusual shape may leave no room for a region, but that is no excuse for an output of the wrong shape.
        add(all, wrong_shape(output));
      }
    }
  }
  return all;
}

Judgement check_names(const Checks& checks, const Tensors& actual, const Tensors& expected) {
  if (actual.size() != expected.size())
    return failed_with(
        {FindingKind::output_count, "", count_of(actual.size(), "output"), std::to_string(expected.size())});
  for (const OutputChecks& own : checks.outputs) {
    if (!contains(names_of(expected), own.name) && !contains(names_of(actual), own.name))
      return obstructed("'compare' names the " + unknown_name("output", own.name, names_of(expected)));
  }
  return {};
}

}  // namespace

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
  return std::ranges::any_of(checks.gradients, [&](const std::string& input) { return output == "grad." + input; });
}

Checks without_gradients(Checks checks) {
  std::erase_if(checks.outputs, [&](const OutputChecks& own) { return is_gradient(checks, own.name); });
  checks.gradients.clear();
  return checks;
}

Judgement judge(const Checks& checks, DType cell, const Tensors& inputs, const Tensors& actual, const Tensors& expected,
                const Draws& draws, const Circumstances& circumstances) {
  if (expected.empty()) return obstructed("the reference returned no output");
  Judgement all = check_names(checks, actual, expected);
  const bool has_each = actual.size() == expected.size();
  const bool single = expected.size() == 1;
  for (const TensorView& wanted : expected) {
    // A backward pass starts from the outputs, which come first.
    const bool is_backward = is_gradient(checks, wanted.name);
    if (is_stuck(all) || (is_backward && all.has_overflowed && circumstances.is_hostile)) break;
    const auto got = single ? actual.begin() : std::ranges::find(actual, wanted.name, &TensorView::name);
    if (got == actual.end()) {
      if (has_each)
        add(all,
            failed_with({FindingKind::output_names, wanted.name, join(names_of(actual)), join(names_of(expected))}));
      continue;
    }
    const auto own =
        single ? checks.outputs.begin() : std::ranges::find(checks.outputs, wanted.name, &OutputChecks::name);
    Judgement one = judge_output({checks, own != checks.outputs.end() ? &*own : nullptr, cell, inputs, circumstances,
                                  draws, *got, wanted, wanted});
    one.has_overflowed = one.has_overflowed && !is_backward;
    for (Finding& finding : one.findings) finding.is_one_of_several = !single;
    if (!single && !one.obstacle.empty()) one.obstacle = fmt::format("output '{}': {}", wanted.name, one.obstacle);
    add(all, std::move(one));
  }
  return all;
}

}  // namespace fleet
