#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace fleet {

/// Bets on the signs of a series of differences. If each is as likely to have one sign as the other, given its size and
/// those before it, the bets are fair: the wealth, which starts at 1, then reaches x with a chance of 1/x at most. That
/// holds for any distribution and any number of bets, and for the mean of several such wealths.
class Bets {
 public:
  void add(double difference) {
    if (difference == 0) return;
    squares_ += difference * difference;
    const double outcome = std::clamp(difference / std::sqrt(squares_ / ++count_), -1.0, 1.0);
    for (std::size_t i = 0; i < kStakes.size(); ++i) wealths_.at(i) *= 1 + (kStakes.at(i) * outcome);
  }

  double wealth() const { return std::accumulate(wealths_.begin(), wealths_.end(), 0.0) / kStakes.size(); }

 private:
  static constexpr std::array kStakes{-0.9, -0.4, -0.15, 0.15, 0.4, 0.9};

  std::array<double, kStakes.size()> wealths_{1, 1, 1, 1, 1, 1};
  double squares_ = 0;
  double count_ = 0;
};

}  // namespace fleet
