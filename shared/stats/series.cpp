#include "shared/stats/series.hpp"

#include <algorithm>
#include <cmath>

#include "shared/cases/random.hpp"
#include "shared/stats/distributions.hpp"
#include "shared/stats/two_samples.hpp"

namespace fleet {
namespace {

constexpr std::size_t kShortestLevel = 3;
/// A split stands if at most one of these shuffles does as well, which is p <= 0.01.
constexpr int kShuffles = 199;
constexpr std::size_t kFittedEachSide = 10;
constexpr double kStepLevel = 0.01;
constexpr double kDriftLevel = 0.001;

struct Split {
  std::size_t at = 0;
  double energy = 0;
};

/// The best cut of any prefix, by the energy statistic of Matteson and James. Prefixes let it see a passing change.
Split best_split(std::span<const double> values) {
  const std::size_t size = values.size();
  // among[k]: the distances among the first k values. across[j]: from value j to all before the cut.
  Values among(size + 1);
  for (std::size_t j = 0; j < size; ++j) {
    among[j + 1] = among[j];
    for (std::size_t i = 0; i < j; ++i) among[j + 1] += std::fabs(values[j] - values[i]);
  }
  Values across(size);
  Split best;
  for (std::size_t cut = 1; cut + kShortestLevel <= size; ++cut) {
    const auto m = static_cast<double>(cut);
    double between = 0;
    for (std::size_t j = cut; j < size; ++j) {
      between += across[j] += std::fabs(values[j] - values[cut - 1]);
      if (cut < kShortestLevel || j + 1 - cut < kShortestLevel) continue;
      const auto n = static_cast<double>(j + 1 - cut);
      const double after = among[j + 1] - among[cut] - between;
      const double energy = (between - (among[cut] * n / (m - 1)) - (after * m / (n - 1))) / (m + n);
      if (energy > best.energy) best = {cut, energy};
    }
  }
  return best;
}

bool beats_shuffles(std::span<const double> values, double energy) {
  Values shuffled(values.begin(), values.end());
  Random random(values.size(), "shuffles");
  int as_good = 0;
  for (int i = 0; i < kShuffles && as_good < 2; ++i) {
    random.shuffle(shuffled);
    as_good += best_split(shuffled).energy >= energy ? 1 : 0;
  }
  return as_good < 2;
}

void divide(std::span<const double> series, std::size_t begin, std::size_t end, std::vector<Step>& steps) {
  const auto part = series.subspan(begin, end - begin);
  const Split split = best_split(part);
  if (split.at == 0 || !beats_shuffles(part, split.energy)) return;
  divide(series, begin, begin + split.at, steps);
  steps.push_back({begin + split.at});
  divide(series, begin + split.at, end, steps);
}

/// The gap between two parallel lines, fitted by least squares to neighbouring stretches.
Estimate fit_jump(std::span<const double> before, std::span<const double> after) {
  double tt = 0;
  double ty = 0;
  double yy = 0;
  for (const auto side : {before, after}) {
    const double mean = mean_of(side);
    for (std::size_t i = 0; i < side.size(); ++i) {
      const double t = static_cast<double>(i) - (static_cast<double>(side.size() - 1) / 2);
      tt += t * t;
      ty += t * (side[i] - mean);
      yy += (side[i] - mean) * (side[i] - mean);
    }
  }
  const auto m = static_cast<double>(before.size());
  const auto n = static_cast<double>(after.size());
  const double apart = (m + n) / 2;
  const double noise = std::max(0.0, yy - (ty * ty / tt)) / (m + n - 3);
  return {mean_of(after) - mean_of(before) - (apart * ty / tt),
          std::sqrt(noise * ((1 / m) + (1 / n) + (apart * apart / tt))), m + n - 3};
}

/// The stretch that ends at step `index`, or after the last step.
std::span<const double> level_before(std::span<const double> series, std::span<const Step> steps, std::size_t index) {
  const std::size_t begin = index > 0 ? steps[index - 1].at : 0;
  return series.subspan(begin, (index < steps.size() ? steps[index].at : series.size()) - begin);
}

}  // namespace

std::vector<Step> find_steps(std::span<const double> series, double least) {
  std::vector<Step> steps;
  divide(series, 0, series.size(), steps);
  // One at a time, since dropping a step gives its neighbours more to go on.
  for (;;) {
    std::optional<std::pair<double, std::ptrdiff_t>> weakest;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const auto before = level_before(series, steps, i);
      const auto after = level_before(series, steps, i + 1);
      const Estimate jump = fit_jump(before.last(std::min(before.size(), kFittedEachSide)),
                                     after.first(std::min(after.size(), kFittedEachSide)));
      steps[i].size = jump.value;
      const std::pair strength(std::fabs(jump.value), static_cast<std::ptrdiff_t>(i));
      if (strength.first < least || jump.p_value() > kStepLevel)
        weakest = std::min(weakest.value_or(strength), strength);
    }
    if (!weakest) return steps;
    steps.erase(steps.begin() + weakest->second);
  }
}

std::optional<double> find_drift(std::span<const double> series, std::span<const Step> steps, double least) {
  double rises = 0;
  double variance = 0;
  double drift = 0;
  for (std::size_t index = 0; index <= steps.size(); ++index) {
    const auto level = level_before(series, steps, index);
    if (level.size() < 2) continue;
    Values slopes;
    for (std::size_t j = 0; j < level.size(); ++j) {
      for (std::size_t i = 0; i < j; ++i) slopes.push_back((level[j] - level[i]) / static_cast<double>(j - i));
    }
    for (const double slope : slopes) rises += slope == 0 ? 0 : std::copysign(1.0, slope);
    const auto n = static_cast<double>(level.size());
    variance += n * (n - 1) * ((2 * n) + 5) / 18;
    drift += median_of(std::move(slopes)) * (n - 1);
  }
  if (std::fabs(drift) < least || rises * drift <= 0) return std::nullopt;
  const double p = 2 * normal_tail((std::fabs(rises) - 1) / std::sqrt(variance));
  return p <= kDriftLevel ? std::optional(drift) : std::nullopt;
}

}  // namespace fleet
