#include "shared/perf/scaling.hpp"

#include <algorithm>
#include <cmath>

namespace fleet {
namespace {

/// Sizes that lie closer than this say more of noise than of scaling.
constexpr double kLeastRatio = 2;
/// One that moves its bytes at this share of a plain copy's rate has little time left for anything else.
constexpr double kShareOfCopy = 0.5;
/// Time that grows by a greater power of the size is not spent on moving those bytes.
constexpr double kMostPowerOfMemory = 1.25;

double seconds_of(const ScalingPoint& point) {
  return point.bytes / point.bytes_per_second;
}

/// The next larger size, or for the largest, the next smaller. `all` is in the order of size.
const ScalingPoint* neighbour_of(const ScalingPoint& point, const std::vector<ScalingPoint*>& all) {
  const auto larger = std::ranges::lower_bound(all, point.bytes * kLeastRatio, {}, &ScalingPoint::bytes);
  if (larger != all.end()) return *larger;
  const auto after_smaller = std::ranges::upper_bound(all, point.bytes / kLeastRatio, {}, &ScalingPoint::bytes);
  return after_smaller != all.begin() ? *std::prev(after_smaller) : nullptr;
}

std::optional<Bound> bound_of(const ScalingPoint& point, const ScalingPoint* other) {
  const auto& peak = point.peak_bytes_per_second;
  const bool keeps_up = peak && point.bytes_per_second >= kShareOfCopy * *peak;
  if (other == nullptr) return keeps_up ? std::optional(Bound::memory) : std::nullopt;
  // The line through the two gives the time of no bytes at all.
  const double slope = (seconds_of(*other) - seconds_of(point)) / (other->bytes - point.bytes);
  const double fixed = seconds_of(point) - (slope * point.bytes);
  if (fixed > seconds_of(point) / 2) return Bound::launch;
  // Without its fixed cost it may be as fast as a copy.
  if (peak) return keeps_up || slope * *peak * kShareOfCopy <= 1 ? Bound::memory : Bound::compute;
  const double power = std::log(seconds_of(*other) / seconds_of(point)) / std::log(other->bytes / point.bytes);
  return power > kMostPowerOfMemory ? std::optional(Bound::compute) : std::nullopt;
}

}  // namespace

void find_bottlenecks(std::span<BenchmarkResult> benchmarks) {
  std::vector<ScalingPoint*> all;
  for (BenchmarkResult& each : benchmarks) {
    if (each.scaling) all.push_back(&*each.scaling);
  }
  std::ranges::sort(all, {}, &ScalingPoint::bytes);
  for (ScalingPoint* point : all) point->bound = bound_of(*point, neighbour_of(*point, all));
  // Scaling alone cannot tell much arithmetic from a poor use of memory, but the op's own counts can.
  for (BenchmarkResult& each : benchmarks) {
    if (each.scaling && each.scaling->bound == Bound::compute && each.roofline && each.roofline->bound == Bound::memory)
      each.scaling->bound = Bound::memory;
  }
}

}  // namespace fleet
