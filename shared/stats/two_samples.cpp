#include "shared/stats/two_samples.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "shared/stats/distributions.hpp"

namespace fleet {
namespace {

constexpr std::size_t kLargestExactSample = 8;

/// P(U <= u). The counts of each U are the coefficients of a Gaussian binomial, built one factor at a time.
double exact_lower_tail(std::size_t u, std::size_t smaller, std::size_t larger) {
  std::vector<long double> share(u + 1);
  share[0] = 1;
  for (std::size_t i = 1; i <= smaller; ++i) {
    for (std::size_t k = u; k >= larger + i; --k) share[k] -= share[k - larger - i];
    for (std::size_t k = i; k <= u; ++k) share[k] += share[k - i];
    for (long double& each : share) each *= static_cast<long double>(i) / static_cast<long double>(larger + i);
  }
  return static_cast<double>(std::accumulate(share.begin(), share.end(), 0.0L));
}

}  // namespace

double Estimate::margin(double probability) const {
  return student_critical(probability, degrees) * error;
}

double Estimate::p_value() const {
  if (error == 0) return value == 0 ? 1 : 0;
  return 2 * student_tail(std::fabs(value) / error, degrees);
}

Estimate estimate_mean(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  return {mean_of(values), std::sqrt(variance_of(values) / count), count - 1};
}

Estimate difference(const Estimate& before, const Estimate& after) {
  const double error = std::hypot(before.error, after.error);
  if (error == 0) return {after.value - before.value, 0, before.degrees + after.degrees};
  const auto weight = [&](const Estimate& side) { return std::pow(side.error / error, 4) / side.degrees; };
  return {after.value - before.value, error, 1 / (weight(before) + weight(after))};
}

double mann_whitney_p(std::span<const double> first, std::span<const double> second) {
  std::vector<std::pair<double, bool>> all;
  for (const double value : first) all.emplace_back(value, true);
  for (const double value : second) all.emplace_back(value, false);
  std::ranges::sort(all);

  double rank_sum = 0;
  double ties = 0;
  for (std::size_t begin = 0, end = 0; begin < all.size(); begin = end) {
    double of_first = 0;
    for (; end < all.size() && all[end].first == all[begin].first; ++end) of_first += all[end].second ? 1 : 0;
    rank_sum += of_first * static_cast<double>(begin + end + 1) / 2;
    const auto tied = static_cast<double>(end - begin);
    ties += tied * ((tied * tied) - 1);
  }

  const auto m = static_cast<double>(first.size());
  const auto n = static_cast<double>(second.size());
  const double distance = std::fabs(rank_sum - (m * (m + 1) / 2) - (m * n / 2));
  const auto [smaller, larger] = std::minmax({first.size(), second.size()});
  if (smaller <= kLargestExactSample && ties == 0) {
    const auto u = static_cast<std::size_t>(std::lround((m * n / 2) - distance));
    return std::min(1.0, 2 * exact_lower_tail(u, smaller, larger));
  }
  const double variance = m * n / 12 * (m + n + 1 - (ties / ((m + n) * (m + n - 1))));
  return variance > 0 ? std::min(1.0, 2 * normal_tail((distance - 0.5) / std::sqrt(variance))) : 1;
}

std::optional<double> cohens_d(std::span<const double> before, std::span<const double> after) {
  const auto squares = [](std::span<const double> side) {
    return variance_of(side) * static_cast<double>(side.size() - 1);
  };
  const double pooled = squares(before) + squares(after);
  if (pooled == 0) return std::nullopt;
  return (mean_of(after) - mean_of(before)) / std::sqrt(pooled / static_cast<double>(before.size() + after.size() - 2));
}

}  // namespace fleet
