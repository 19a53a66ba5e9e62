#include "agent/trial/repeats.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

/// Empty if the outputs have the same bits.
std::string find_difference(const Tensors& first, const Tensors& again) {
  if (first.size() != again.size()) return "the number of its outputs";
  for (std::size_t i = 0; i < first.size(); ++i) {
    const TensorView& one = first[i];
    if (one.shape != again[i].shape || one.dtype != again[i].dtype) return "the form of " + one.name;
    const std::byte* differing = std::mismatch(one.data, one.data + one.bytes(), again[i].data).first;
    const std::size_t offset = static_cast<std::size_t>(differing - one.data) / traits(one.dtype).bytes;
    if (offset < one.size())
      return fmt::format("{}{}, which was {} and then {}", one.name, format_shape(unravel(offset, one.shape)),
                         format_element(one, offset), format_element(again[i], offset));
  }
  return {};
}

}  // namespace

std::optional<Judgement> check_repeats(const Checks& checks, const Tensors& first, int repeats,
                                       std::optional<Seconds> time_for_leak, const CallAgain& call,
                                       const std::function<Judgement(const Answer&)>& judge) {
  Weight weight;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    const Answer again = call(time_for_leak && repeat + 2 >= repeats);
    weight = weigh_after(weight, again);
    const std::string difference = find_difference(first, again.outputs);
    if (difference.empty() && again.misdeeds.empty()) continue;
    if (Judgement judgement = judge(again); judgement.status != CellStatus::passed) {
      if (!judgement.findings.empty()) judgement.findings.front().is_of_repeat = true;
      return judgement;
    }
    if (checks.deterministic) return failed_with({.kind = FindingKind::nondeterminism, .detail = difference});
  }
  return time_for_leak ? check_for_leak(weight, false, *time_for_leak, call) : std::nullopt;
}

}  // namespace fleet
