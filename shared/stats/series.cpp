#include "shared/stats/series.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "shared/base/random.hpp"
#include "shared/base/vectorized.hpp"
#include "shared/stats/distributions.hpp"

namespace fleet {
namespace {

constexpr std::size_t kShortestLevel = 3;
/// A split stands if at most one of these shuffles does as well, which is p <= 0.01.
constexpr int kShuffles = 199;
/// One that leads the first few by so much is spared the rest.
constexpr int kFirstShuffles = 20;
constexpr double kPlainLead = 4;
/// Two values that lie this many deviations from the two before them need no shuffles to show a jump.
constexpr double kPlainJump = 8;
constexpr double kDriftLevel = 0.001;

struct Split {
  std::size_t at = 0;
  double energy = 0;
};

/// The best cut of any prefix, by the energy statistic of Matteson and James. Prefixes let it see a passing change.
FLEET_VECTORIZED Split best_split(std::span<const double> values) {
  const std::size_t size = values.size();
  // among[k]: the distances among the first k values. across[j]: from value j to all before the cut.
  Values among(size + 1);
  Values across(size);
  const auto add_distances_from = [&](std::size_t i) {
    const double value = values[i];
    for (std::size_t j = i + 1; j < size; ++j) across[j] += std::fabs(values[j] - value);
  };
  for (std::size_t i = 0; i < size; ++i) {
    among[i + 1] = among[i] + across[i];
    add_distances_from(i);
  }
  std::ranges::fill(across, 0);
  // Divisions would take most of the inner loop's time.
  Values inverse(size);
  for (std::size_t k = 1; k < size; ++k) inverse[k] = 1 / static_cast<double>(k);
  Split best;
  for (std::size_t cut = 1; cut + kShortestLevel <= size; ++cut) {
    add_distances_from(cut - 1);
    if (cut < kShortestLevel) continue;
    const auto m = static_cast<double>(cut);
    const double before = among[cut] * inverse[cut - 1];
    double n = kShortestLevel - 1;
    double between = std::accumulate(&across[cut], &across[cut + kShortestLevel - 1], 0.0);
    for (std::size_t j = cut + kShortestLevel - 1; j < size; ++j) {
      between += across[j];
      ++n;
      const double after = among[j + 1] - among[cut] - between;
      const double gain = between - (before * n) - (after * m * inverse[j - cut]);
      if (gain > best.energy * (m + n)) [[unlikely]]
        best = {cut, gain / (m + n)};
    }
  }
  return best;
}

bool beats_shuffles(std::span<const double> values, double energy) {
  Values shuffled(values.begin(), values.end());
  Random random(values.size(), "shuffles");
  int as_good = 0;
  double most = 0;
  for (int i = 0; i < kShuffles && as_good < 2; ++i) {
    if (i == kFirstShuffles && energy > kPlainLead * most) break;
    random.shuffle(shuffled);
    const double reached = best_split(shuffled).energy;
    as_good += reached >= energy ? 1 : 0;
    most = std::max(most, reached);
  }
  return as_good < 2;
}

void divide(std::span<const double> series, std::size_t begin, std::size_t end, std::vector<std::size_t>& cuts) {
  const auto part = series.subspan(begin, end - begin);
  const Split split = best_split(part);
  if (split.at == 0 || !beats_shuffles(part, split.energy)) return;
  divide(series, begin, begin + split.at, cuts);
  cuts.push_back(begin + split.at);
  divide(series, begin + split.at, end, cuts);
}

/// Shuffles cannot prove a level of two or three values, however far it lies from the rest.
void add_plain_jumps(std::span<const double> series, double noise, std::vector<std::size_t>& cuts) {
  for (std::size_t at = 2; at + 2 <= series.size(); ++at) {
    const auto [least_before, most_before] = std::minmax(series[at - 2], series[at - 1]);
    const auto [least_after, most_after] = std::minmax(series[at], series[at + 1]);
    if (std::max(least_after - most_before, least_before - most_after) > kPlainJump * noise) cuts.push_back(at);
  }
  std::ranges::sort(cuts);
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
}

/// A value far above or below both of its neighbours becomes the nearer of them.
Values without_spikes(std::span<const double> series, double noise) {
  Values clean(series.begin(), series.end());
  const auto fitting = [&](std::size_t i) {
    return median_of({clean[i], clean[i > 0 ? i - 1 : 2], clean[i + 1 < clean.size() ? i + 1 : i - 2]});
  };
  while (clean.size() > 2) {
    std::size_t worst = 0;
    for (std::size_t i = 1; i < clean.size(); ++i) {
      if (std::fabs(clean[i] - fitting(i)) > std::fabs(clean[worst] - fitting(worst))) worst = i;
    }
    if (std::fabs(clean[worst] - fitting(worst)) <= 4 * noise) break;
    clean[worst] = fitting(worst);
  }
  return clean;
}

/// A level or, if that fits much better, a line. The cost is in units of twice the log-likelihood.
struct Fit {
  double cost = 0;
  /// Half a step outside each end.
  double start = 0;
  double end = 0;
  double slope = 0;
};

Fit fit_stretch(std::span<const double> values, double noise, double slope_penalty) {
  const auto size = static_cast<double>(values.size());
  const double mean = mean_of(values);
  double covariance = 0;
  for (std::size_t i = 0; i < values.size(); ++i)
    covariance += (static_cast<double>(i) - ((size - 1) / 2)) * (values[i] - mean);
  const double slope = covariance / (size * ((size * size) - 1) / 12);
  const double as_level = variance_of(values) * (size - 1) / (noise * noise);
  const double gain = (slope * covariance / (noise * noise)) - slope_penalty;
  return gain > 0 ? Fit{as_level - gain, mean - (slope * size / 2), mean + (slope * size / 2), slope}
                  : Fit{as_level, mean, mean};
}

/// Of `cuts`, which begin with 0 and end with the size, those that explain the series best for their cost.
std::vector<Step> choose_cuts(std::span<const double> series, const std::vector<std::size_t>& cuts, double noise,
                              double least) {
  const double slope_penalty = std::log(static_cast<double>(series.size())) + 2;
  const double cut_penalty = 3 * slope_penalty;
  struct Best {
    double cost = 0;
    std::size_t from = 0;
    Fit last;
  };
  std::vector<Best> best(1);
  for (std::size_t to = 1; to < cuts.size(); ++to) {
    best.push_back({std::numeric_limits<double>::infinity()});
    for (std::size_t from = 0; cuts[from] + 1 < cuts[to]; ++from) {
      const Fit fit = fit_stretch(series.subspan(cuts[from], cuts[to] - cuts[from]), noise, slope_penalty);
      const double cost = best[from].cost + fit.cost + cut_penalty;
      if (cost < best[to].cost) best[to] = {cost, from, fit};
    }
  }
  std::vector<Step> steps;
  for (const Best* after = &best.back(); after->from > 0; after = &best[after->from]) {
    const Fit& before = best[after->from].last;
    const double gap = after->last.start - before.end;
    // A cut that misses a bend by a few places shows a gap too.
    if (std::fabs(gap) >= least + (kShortestLevel * std::fabs(after->last.slope - before.slope)))
      steps.insert(steps.begin(), {cuts[after->from], gap});
  }
  return steps;
}

/// The stretch that ends at step `index`, or after the last step.
std::span<const double> level_before(std::span<const double> series, std::span<const Step> steps, std::size_t index) {
  const std::size_t begin = index > 0 ? steps[index - 1].at : 0;
  return series.subspan(begin, (index < steps.size() ? steps[index].at : series.size()) - begin);
}

}  // namespace

double measure_noise(std::span<const double> series, double least) {
  Values squares;
  for (std::size_t i = 1; i < series.size(); ++i) squares.push_back(std::pow(series[i] - series[i - 1], 2) / 2);
  std::ranges::sort(squares);
  squares.resize(squares.size() - ((squares.size() + 9) / 10));
  constexpr double kShareKept = 0.62;  // Of a normal variance, in its smaller nine tenths.
  return std::max(squares.empty() ? 0 : std::sqrt(mean_of(squares) / kShareKept), least / 10);
}

std::vector<Step> find_steps(std::span<const double> series, double least, double least_noise) {
  if (series.size() < 4) return {};
  const double noise = std::max(measure_noise(series, least), least_noise);
  const Values clean = without_spikes(series, noise);
  std::vector<std::size_t> cuts{0, clean.size()};
  divide(clean, 0, clean.size(), cuts);
  add_plain_jumps(clean, noise, cuts);
  return choose_cuts(clean, cuts, noise, least);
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
