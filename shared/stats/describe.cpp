#include "shared/stats/describe.hpp"

#include <algorithm>
#include <cmath>

namespace fleet {

double mean_of(std::span<const double> values) {
  // Summing offsets keeps the mean of equal values exact, and so their variance zero.
  double offsets = 0;
  for (const double value : values) offsets += value - values.front();
  return values.front() + (offsets / static_cast<double>(values.size()));
}

double variance_of(std::span<const double> values) {
  if (values.size() < 2) return 0;
  const double mean = mean_of(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return squares / static_cast<double>(values.size() - 1);
}

double quantile_of_sorted(std::span<const double> sorted, double fraction) {
  const double place = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)], place - std::floor(place));
}

double median_of(Values values) {
  std::ranges::sort(values);
  return quantile_of_sorted(values, 0.5);
}

double trimmed_mean_of(Values values, double fraction) {
  std::ranges::sort(values);
  const auto cut = static_cast<std::size_t>(fraction * static_cast<double>(values.size() + 1));
  return mean_of(std::span(values).subspan(cut, values.size() - (2 * cut)));
}

}  // namespace fleet
