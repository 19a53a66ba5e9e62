#pragma once

#include <optional>
#include <span>

#include "shared/stats/describe.hpp"

namespace fleet {

struct Step {
  /// The first value at the new level.
  std::size_t at = 0;
  double size = 0;
};

/// The deviation of one value, from the differences between neighbours. The largest are steps and spikes, and are left
/// out.
double measure_noise(std::span<const double> series, double least);

/// Sudden changes of at least `least`, in order. E-Divisive proposes them, and those stand that levels and lines need
/// in order to fit the series, so a steady slope gives none, and nor does one spike. The result is the same on every
/// call. `least_noise` is for a series that is too short to show its own.
std::vector<Step> find_steps(std::span<const double> series, double least, double least_noise = 0);

/// How far the series drifts apart from its steps, if that is at least `least` and a Mann-Kendall test is sure of it.
std::optional<double> find_drift(std::span<const double> series, std::span<const Step> steps, double least);

}  // namespace fleet
