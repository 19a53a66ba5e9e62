#include "shared/judge/judge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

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

/// `all` takes on the verdict of `one`, and keeps its counts.
void add(Judgement& all, Judgement one) {
  one.worst_error = std::max(one.worst_error, all.worst_error);
  one.compared += all.compared;
  one.is_telling = one.is_telling || all.is_telling;
  for (const auto& name : all.vacuous_outputs) append_unique(one.vacuous_outputs, name);
  all = std::move(one);
}

std::string describe_wrong_shape(const JudgedOutput& output) {
  return fmt::format("the shape is {}, but the reference's is {}", format_shape(output.actual.shape),
                     format_shape(output.expected.shape));
}

bool fits(const Strings& selection, const JudgedOutput& output) {
  try {
    return !pick(selection, output.expected.shape, output.circumstances.dims).offsets.empty();
  } catch (const InputError&) {
    return false;
  }
}

/// Empty if the output has the form that it should.
std::string check_form(const JudgedOutput& output) {
  const TensorView& actual = output.actual;
  const Checks& checks = output.checks;
  if (actual.shape != output.expected.shape && (output.own == nullptr || output.own->regions.empty()))
    return describe_wrong_shape(output);
  if (checks.output_dtype && actual.dtype != *checks.output_dtype)
    return fmt::format("the dtype is {}, but output_dtype is {}", name_of(actual.dtype), name_of(*checks.output_dtype));
  if (checks.invariants.shape_preserved && !output.inputs.empty() && actual.shape != output.inputs.front().shape) {
    return fmt::format("invariant shape_preserved: the shape is {}, but that of input '{}' is {}",
                       format_shape(actual.shape), output.inputs.front().name,
                       format_shape(output.inputs.front().shape));
  }
  if (output.own != nullptr && output.own->encodes_bfloat16 && actual.dtype != DType::uint16 &&
      actual.dtype != DType::int16)
    return fmt::format("actual_encoding needs 16-bit integers, but the dtype is {}", name_of(actual.dtype));
  return {};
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
    judgement.reason = fmt::format("in [{}], {}", join(region.actual), judgement.reason);
  }
  return judgement;
}

Judgement judge_output(JudgedOutput output) {
  if (std::string fault = check_form(output); !fault.empty()) return {CellStatus::failed, std::move(fault)};
  if (output.own != nullptr && output.own->encodes_bfloat16) output.actual.dtype = DType::bfloat16;
  if (output.own == nullptr || output.own->regions.empty()) return judge_values(output);
  Judgement all;
  for (const Region& region : output.own->regions) {
    try {
      if (all.status == CellStatus::passed) add(all, judge_region(output, region));
    } catch (const InputError& error) {
      // An unusual shape may leave no room for a region, but that is no excuse for an output of the wrong shape.
      if (output.circumstances.is_hostile && region.actual == region.expected &&
          output.actual.shape != output.expected.shape && fits(region.expected, output))
        return {CellStatus::failed, describe_wrong_shape(output)};
      if (!output.circumstances.is_hostile)
        return {CellStatus::error, fmt::format("a region cannot be compared: {}", error.what())};
    }
  }
  return all;
}

}  // namespace

Judgement judge(const Checks& checks, DType cell, const Tensors& inputs, const Tensors& actual, const Tensors& expected,
                const Draws& draws, const Circumstances& circumstances) {
  if (expected.empty()) return {CellStatus::error, "the reference returned no output"};
  if (actual.size() != expected.size())
    return {CellStatus::failed, fmt::format("the op returned {}, but the reference {}",
                                            count_of(actual.size(), "output"), expected.size())};
  for (const OutputChecks& own : checks.outputs) {
    if (!contains(names_of(expected), own.name) && !contains(names_of(actual), own.name))
      return {CellStatus::error, "'compare' names the " + unknown_name("output", own.name, names_of(expected))};
  }
  const bool single = expected.size() == 1;
  Judgement all;
  bool has_overflowed = false;
  for (const TensorView& wanted : expected) {
    // A backward pass starts from the outputs, which come first.
    const bool is_gradient = wanted.name.starts_with("grad.");
    if (is_gradient && has_overflowed) break;
    const auto got = single ? actual.begin() : std::ranges::find(actual, wanted.name, &TensorView::name);
    if (got == actual.end())
      return {CellStatus::failed, fmt::format("the op's outputs are named {}, but the reference's {}",
                                              join(names_of(actual)), join(names_of(expected)))};
    const auto own =
        single ? checks.outputs.begin() : std::ranges::find(checks.outputs, wanted.name, &OutputChecks::name);
    add(all, judge_output({checks, own != checks.outputs.end() ? &*own : nullptr, cell, inputs, circumstances, draws,
                           *got, wanted, wanted}));
    has_overflowed =
        has_overflowed || (circumstances.is_hostile && !is_gradient && expected.back().name.starts_with("grad.") &&
                           take_census(wanted).largest > largest_held(cell, got->dtype));
    if (all.status == CellStatus::passed) continue;
    if (!single) all.reason = fmt::format("output '{}': {}", wanted.name, all.reason);
    break;
  }
  return all;
}

}  // namespace fleet
