#pragma once

#include <optional>
#include <span>

#include "shared/stats/describe.hpp"

namespace fleet {

/// An estimate whose error, divided by `error`, follows Student's t.
struct Estimate {
  double value = 0;
  double error = 0;
  double degrees = 1;

  /// How far the truth can lie on one side, but with this probability.
  double margin(double probability) const;
  /// Two-sided, against a truth of zero.
  double p_value() const;
};

/// Needs two values or more.
Estimate estimate_mean(std::span<const double> values);
/// `after` less `before`, with Welch's degrees of freedom.
Estimate difference(const Estimate& before, const Estimate& after);

/// Two-sided, by scipy's default method: exact where a sample has 8 values or fewer and nothing ties, and otherwise
/// normal, with corrections for ties and continuity.
double mann_whitney_p(std::span<const double> first, std::span<const double> second);

/// Over the pooled deviation; nothing where that is zero or unknown.
std::optional<double> cohens_d(std::span<const double> before, std::span<const double> after);

}  // namespace fleet
