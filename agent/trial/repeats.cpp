#include "agent/trial/repeats.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

/// More than a cache of recent results is likely to keep.
constexpr int kCallsOfALeak = 48;
constexpr int kCallsPerWeighing = 8;
constexpr std::int64_t kLeastLeak = 200;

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

/// In bytes for each call; 0 if the growth stops.
std::int64_t measure_leak(std::int64_t held, const CallAgain& call) {
  const std::int64_t start = held;
  for (int calls = 0; calls < kCallsOfALeak; calls += kCallsPerWeighing) {
    const std::int64_t before = held;
    for (int i = 0; i < kCallsPerWeighing; ++i) held = call(true).held_bytes.value_or(0);
    if (held - before < kCallsPerWeighing * kLeastLeak) return 0;
  }
  return (held - start) / kCallsOfALeak;
}

}  // namespace

std::optional<Judgement> check_repeats(const Checks& checks, const Tensors& first, int repeats, bool weighs,
                                       const CallAgain& call, const std::function<Judgement(const Answer&)>& judge) {
  std::array<std::int64_t, 2> held{};
  for (int repeat = 0; repeat < repeats; ++repeat) {
    const Answer again = call(weighs && repeat + 2 >= repeats);
    held = {held.back(), again.held_bytes.value_or(0)};
    const std::string difference = find_difference(first, again.outputs);
    if (difference.empty() && again.misdeeds.empty()) continue;
    if (Judgement judgement = judge(again); judgement.status != CellStatus::passed) {
      if (!judgement.findings.empty()) judgement.findings.front().is_of_repeat = true;
      return judgement;
    }
    if (checks.deterministic) return failed_with({.kind = FindingKind::nondeterminism, .detail = difference});
  }
  const std::int64_t leak = weighs && held.back() - held.front() >= kLeastLeak ? measure_leak(held.back(), call) : 0;
  if (leak == 0) return std::nullopt;
  return failed_with({.kind = FindingKind::leak, .count = static_cast<std::size_t>(leak), .total = kCallsOfALeak});
}

}  // namespace fleet
