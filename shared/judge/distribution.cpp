#include "shared/judge/distribution.hpp"

#include <fmt/core.h>

#include "shared/judge/bets.hpp"
#include "shared/judge/rule.hpp"

namespace fleet {
namespace {

/// By call and then by element, as the values of Samples.
using Scores = std::vector<std::vector<double>>;

/// In tolerances. Values of a continuous distribution would otherwise all be one class.
constexpr double kWidestClass = 8;
/// Of calls that give one value, and of such values.
constexpr unsigned kFewestAtoms = 16;
/// So many elements that never vary are no coincidence of the case.
constexpr std::size_t kFewestFixed = 32;

struct Evidence {
  double wealth = 0;
  /// What sets it apart from other ways to be wrong, and its words. Those are empty if the elements' own values differ.
  std::string cause;
  std::string words;
};

/// Sorts an element's values into classes of those that are equal but for rounding. It never looks at which side gave a
/// value, and neither does any score, which is what makes the bets fair.
class Classes {
 public:
  Classes(const Samples& samples, std::size_t element) : of_call(samples.values.size()) {
    std::vector<std::pair<double, std::size_t>> sorted;
    for (const auto& row : samples.values)
      sorted.emplace_back(std::isnan(row[element]) ? HUGE_VAL : row[element], sorted.size());
    std::ranges::sort(sorted);
    for (std::size_t i = 0; i < sorted.size(); ++i) {
      const double value = sorted[i].first;
      const double tolerance = std::isfinite(value) ? samples.tolerance_at(value) : 0;
      if (i == 0 || value - sorted[i - 1].first > tolerance || value - least.back() > kWidestClass * tolerance) {
        least.push_back(value);
        starts_.push_back(static_cast<double>(i));
      }
      of_call[sorted[i].second] = least.size() - 1;
    }
    starts_.push_back(static_cast<double>(sorted.size()));
    is_negative = sorted.front().first + sorted.back().first < 0;
  }

  /// From -1/2 to 1/2, with a mean of 0.
  double rank(std::size_t which) const { return ((starts_[which] + starts_[which + 1]) / starts_.back() - 1) / 2; }
  double rarity(std::size_t which) const { return std::log(starts_.back() / (starts_[which + 1] - starts_[which])); }

  std::vector<std::size_t> of_call;
  std::vector<double> least;
  bool is_negative = false;

 private:
  std::vector<double> starts_;
};

/// The bets on one output.
class Bettor {
 public:
  explicit Bettor(const Samples& samples)
      : samples_(samples),
        sizes_(samples.values.size(), std::vector<double>(samples.places.size())),
        rarities_(sizes_),
        totals_(kTotals, std::vector<double>(samples.values.size())) {
    for (std::size_t element = 0; element < samples.places.size(); ++element) {
      if (!samples.is_left_out[element]) score(element);
    }
  }

  void add_evidence(std::vector<Evidence>& evidence) const {
    evidence.push_back({of_elements_ / std::max(2 * static_cast<double>(judged), 1.0), "values"});
    for (const auto& total : totals_)
      evidence.push_back({bet([&](std::size_t call) { return total[call]; }), "values"});
    for (const Scores* scores : {&sizes_, &rarities_}) {
      const auto square_of_sum = [&](std::size_t call) {
        return std::pow(std::accumulate((*scores)[call].begin(), (*scores)[call].end(), 0.0), 2);
      };
      evidence.push_back({bet(square_of_sum), "dependence", "its elements vary together otherwise"});
      for (const std::size_t period : likely_periods(samples_.shape)) {
        evidence.push_back({bet_on_period(*scores, period), "dependence",
                            fmt::format("elements that lie {} apart depend on each other otherwise, as when blocks "
                                        "draw the same random numbers",
                                        period)});
      }
    }
  }

  /// As a backward pass's mask must be its forward pass's.
  void add_joint_evidence(const Bettor& other, std::vector<Evidence>& evidence) const {
    if (samples_.shape != other.samples_.shape) return;
    const auto product = [&](std::size_t call) {
      return std::inner_product(sizes_[call].begin(), sizes_[call].end(), other.sizes_[call].begin(), 0.0);
    };
    evidence.push_back({bet(product), "dependence", fmt::format("it goes with '{}' otherwise", other.samples_.name)});
  }

  std::string describe_values() const {
    std::array<double, 2> zeros{};
    std::array<double, 2> sizes{};
    const auto count = static_cast<double>(samples_.turns() * samples_.places.size());
    for (std::size_t call = 0; call < samples_.values.size(); ++call) {
      for (const double value : samples_.values[call]) {
        zeros.at(call % 2) += value == 0 ? 100 / count : 0;
        sizes.at(call % 2) += std::fabs(value) / count;
      }
    }
    if (!samples_.is_float) return oddest_;
    return fmt::format("{}; of all values, {:.1f}% are 0 and the mean size is {:.4g}, against {:.1f}% and {:.4g}",
                       oddest_, zeros[0], sizes[0], zeros[1], sizes[1]);
  }

  /// By how many units the op's values are larger in size than the equal ones that the reference gives again and again.
  /// Rounding would err to both sides.
  double bias() const { return atoms_ >= kFewestAtoms ? units_larger_ / atoms_ : 0; }

  bool has_reference_varied = false;
  std::size_t judged = 0;
  /// Zeros would not have passed.
  bool is_telling = false;

 private:
  enum Total : std::uint8_t { kRank, kSize, kSpread, kRarity, kLearntClass, kLearntRank, kTotals };

  template <typename Score>
  double bet(Score score_of) const {
    Bets bets;
    for (std::size_t call = 0; call < samples_.values.size(); call += 2) bets.add(score_of(call) - score_of(call + 1));
    return bets.wealth();
  }

  double bet_on_period(const Scores& scores, std::size_t period) const {
    const std::vector<std::size_t>& places = samples_.places;
    std::vector<std::pair<std::size_t, std::size_t>> pairs;
    for (std::size_t i = 0; i < places.size(); ++i) {
      const auto later = std::ranges::lower_bound(places, places[i] + period);
      if (later != places.end() && *later == places[i] + period) pairs.emplace_back(i, later - places.begin());
    }
    return bet([&](std::size_t call) {
      double sum = 0;
      for (const auto& [one, other] : pairs) sum += scores[call][one] * scores[call][other];
      return sum;
    });
  }

  void score(std::size_t element) {
    const Classes classes(samples_, element);
    ++judged;
    is_telling = is_telling || classes.least.size() > 1 || std::fabs(classes.least[0]) > samples_.tolerance_at(0);
    compare_atoms(element, classes);
    if (classes.least.size() == 1) {
      of_elements_ += 2;
      return;
    }
    const std::size_t calls = classes.of_call.size();
    double usual_rarity = 0;
    for (const std::size_t which : classes.of_call) usual_rarity += classes.rarity(which) / static_cast<double>(calls);
    for (std::size_t call = 0; call < calls; ++call) {
      const double rank = classes.rank(classes.of_call[call]);
      totals_[kRank][call] += rank;
      totals_[kSpread][call] += rank * rank;
      totals_[kSize][call] += sizes_[call][element] = classes.is_negative ? -rank : rank;
      totals_[kRarity][call] += rarities_[call][element] = classes.rarity(classes.of_call[call]) - usual_rarity;
    }
    learn(element, classes);
  }

  void compare_atoms(std::size_t element, const Classes& classes) {
    std::vector<std::array<std::vector<double>, 2>> sides(classes.least.size());
    for (std::size_t call = 0; call < classes.of_call.size(); ++call) {
      sides[classes.of_call[call]].at(call % 2).push_back(samples_.values[call][element]);
      has_reference_varied = has_reference_varied || (call % 2 == 1 && classes.of_call[call] != classes.of_call[1]);
    }
    for (const auto& [own, wanted] : sides) {
      const bool is_atom = wanted.size() >= kFewestAtoms && std::isnormal(wanted.front()) &&
                           std::ranges::count(wanted, wanted.front()) == std::ssize(wanted);
      if (!is_atom || own.empty() || !samples_.has_units || samples_.is_hostile) continue;
      units_larger_ +=
          (std::fabs(own.front()) - std::fabs(wanted.front())) * kWorstUnits / samples_.tolerance_at(wanted.front());
      ++atoms_;
    }
  }

  /// Scores each pair of calls by what the earlier pairs have shown of the two sides.
  void learn(std::size_t element, const Classes& classes) {
    std::vector<std::array<double, 2>> counts(classes.least.size());
    const auto lean = [&](std::size_t which) {
      return (counts[which][0] - counts[which][1]) / (counts[which][0] + counts[which][1] + 2);
    };
    Bets on_class;
    Bets on_rank;
    double ranks_ahead = 0;
    for (std::size_t call = 0; call < classes.of_call.size(); call += 2) {
      const std::size_t own = classes.of_call[call];
      const std::size_t other = classes.of_call[call + 1];
      const double ahead = classes.rank(own) - classes.rank(other);
      on_class.add(lean(own) - lean(other));
      on_rank.add(ahead);
      totals_[kLearntClass][call] += lean(own) - lean(other);
      totals_[kLearntRank][call] += ranks_ahead * ahead;
      ranks_ahead += ahead;
      ++counts[own][0];
      ++counts[other][1];
    }
    of_elements_ += on_class.wealth() + on_rank.wealth();
    for (std::size_t which = 0; which < counts.size(); ++which) {
      const double oddity = lean(which) * std::max(counts[which][0] - counts[which][1], 0.0);
      if (oddity <= most_oddity_) continue;
      most_oddity_ = oddity;
      oddest_ = fmt::format("element {} was {:.6g} in {} calls, against {}",
                            format_shape(unravel(samples_.places[element], samples_.shape)), classes.least[which],
                            counts[which][0], counts[which][1]);
    }
  }

  const Samples& samples_;
  /// Ranks that rise away from 0, and how rare each value is.
  Scores sizes_;
  Scores rarities_;
  /// By kind and then by call.
  Scores totals_;
  double of_elements_ = 0;
  double units_larger_ = 0;
  double atoms_ = 0;
  double most_oddity_ = 0;
  std::string oddest_;
};

/// The strongest, if all together are strong enough. `share` is this output's part of the false alarms.
std::optional<Evidence> weigh(const std::vector<Evidence>& evidence, double share) {
  double wealth = 0;
  for (const Evidence& each : evidence) wealth += each.wealth / static_cast<double>(evidence.size());
  if (wealth * share < 1 / kFalseAlarmRate) return std::nullopt;
  // Wrong values also change how elements go together, and are then the likelier cause.
  return std::ranges::max(evidence, {}, [](const Evidence& each) {
    return std::pair(each.words.empty() && each.wealth >= 1 / kFalseAlarmRate, each.wealth);
  });
}

std::optional<Evidence> find_bias(const Bettor& bettor) {
  const double bias = bettor.bias();
  if (std::fabs(bias) <= kMeanUnits) return std::nullopt;
  return Evidence{0, "scale",
                  fmt::format("they are too {}, by {:.3g} units of rounding on average", bias > 0 ? "large" : "small",
                              std::fabs(bias))};
}

}  // namespace

std::size_t count_turns(std::size_t elements, bool is_hostile) {
  return elements < 256 && !is_hostile ? 512 : 128;
}

Judgement judge_distribution(const std::vector<Samples>& outputs) {
  const std::vector<Bettor> bettors(outputs.begin(), outputs.end());
  Judgement all;
  bool has_lost_bets = false;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    std::vector<Evidence> evidence;
    bettors[i].add_evidence(evidence);
    for (std::size_t earlier = 0; earlier < i; ++earlier) bettors[i].add_joint_evidence(bettors[earlier], evidence);
    std::optional<Evidence> fault = weigh(evidence, 1 / static_cast<double>(outputs.size()));
    has_lost_bets = has_lost_bets || fault.has_value();
    if (!fault) fault = find_bias(bettors[i]);
    add_judgement(all, {.compared = bettors[i].judged, .is_telling = bettors[i].is_telling});
    if (!fault) continue;
    add_judgement(all, failed_with({.kind = FindingKind::distribution,
                                    .output = outputs[i].name,
                                    .cause = fault->cause,
                                    .detail = fault->words.empty() ? bettors[i].describe_values() : fault->words,
                                    .total = outputs[i].turns(),
                                    .is_one_of_several = outputs.size() > 1}));
  }
  const bool is_fixed = all.compared >= kFewestFixed && std::ranges::none_of(bettors, &Bettor::has_reference_varied);
  if (has_lost_bets && is_fixed && !outputs.front().is_hostile)
    return obstructed("the reference gave the same values in every call, so it is not random; does it seed itself?");
  return all;
}

}  // namespace fleet
