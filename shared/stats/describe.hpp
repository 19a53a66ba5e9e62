#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace fleet {

using Values = std::vector<double>;

// Each of these needs at least one value.

double mean_of(std::span<const double> values);
/// With n - 1 in the divisor; 0 for a single value.
double variance_of(std::span<const double> values);
/// Interpolates between neighbours, as numpy does. `fraction` lies from 0 to 1.
double quantile_of_sorted(std::span<const double> sorted, double fraction);
double median_of(Values values);
/// Without that fraction, up to a quarter, at each end. Unlike a median, it has no steps where a clock is coarse.
double trimmed_mean_of(Values values, double fraction);

}  // namespace fleet
