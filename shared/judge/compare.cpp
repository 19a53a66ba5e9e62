#include "shared/judge/compare.hpp"

#include <cmath>
#include <numeric>

#include "shared/base/vectorized.hpp"
#include "shared/judge/rule.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr std::size_t kLanes = 16;

/// Doubles are read where they lie, so that fetching them overlaps the work on them.
std::span<const double> read_block(const TensorView& tensor, std::size_t first, std::span<double> scratch) {
  if (tensor.dtype == DType::float64) return {reinterpret_cast<const double*>(tensor.data) + first, scratch.size()};
  load(tensor, first, scratch);
  return scratch;
}

struct BlockSums {
  double squares = 0;
  double least = 0;
  double most = 0;
};

/// In lanes, which lets the compiler use vector instructions without reordering a sum.
FLEET_VECTORIZED BlockSums sum_up(std::span<const double> values) {
  std::array<double, kLanes> squares{};
  std::array<double, kLanes> least{};
  std::array<double, kLanes> most{};
  const auto take = [&](std::size_t lane, double x) {
    squares[lane] += x * x;
    least[lane] = x < least[lane] ? x : least[lane];
    most[lane] = x > most[lane] ? x : most[lane];
  };
  std::size_t i = 0;
  for (; i + kLanes <= values.size(); i += kLanes) {
#pragma GCC unroll 1
    for (std::size_t lane = 0; lane < kLanes; ++lane) take(lane, values[i + lane]);
  }
  for (; i < values.size(); ++i) take(0, values[i]);
  return {std::accumulate(squares.begin(), squares.end(), 0.0), std::ranges::min(least), std::ranges::max(most)};
}

/// Whether any element errs by more than `share` of its tolerance and `more`, or is no number.
FLEET_VECTORIZED bool any_beyond(std::span<const double> got, std::span<const double> wanted, Tolerance tolerance,
                                 const Block& more, double share) {
  std::int64_t within = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const double allowed = tolerance.atol + (tolerance.rtol * std::fabs(wanted[i])) + more[i];
    within += std::fabs(got[i] - wanted[i]) - (share * allowed) <= 0 ? 1 : 0;
  }
  return within < std::ssize(got);
}

struct UnitSums {
  std::array<double, kLanes> squares{};
  std::array<double, kLanes> counts{};

  double root_mean() const {
    return std::sqrt(std::accumulate(squares.begin(), squares.end(), 0.0) /
                     std::max(std::accumulate(counts.begin(), counts.end(), 0.0), 1.0));
  }
};

FLEET_VECTORIZED void add_units(std::span<const double> got, std::span<const double> wanted, Tolerance tolerance,
                                const Block& units, UnitSums& total) {
  UnitSums sums = total;
  const auto take = [&](std::size_t lane, std::size_t i) {
    const double beyond = std::fabs(got[i] - wanted[i]) - (tolerance.atol + (tolerance.rtol * std::fabs(wanted[i])));
    const double error = (beyond < 0 ? 0 : beyond) / units[i];
    sums.squares[lane] += error <= kWorstUnits ? error * error : 0;
    sums.counts[lane] += error <= kWorstUnits ? 1 : 0;
  };
  std::size_t i = 0;
  for (; i + kLanes <= got.size(); i += kLanes) {
#pragma GCC unroll 1
    for (std::size_t lane = 0; lane < kLanes; ++lane) take(lane, i + lane);
  }
  for (; i < got.size(); ++i) take(0, i);
  total = sums;
}

class Errors {
 public:
  Errors(const TensorView& actual, const TensorView& expected, const Bounds& bounds)
      : actual_(actual), expected_(expected), bounds_(bounds) {}

  bool are_integers() const { return !is_floating(actual_.dtype) && !is_floating(expected_.dtype); }

  /// `added` is what the allowance adds.
  double ratio_at(std::size_t offset, double got, double wanted, double added) const {
    const bool is_judged =
        std::isfinite(wanted) ? std::fabs(wanted) <= bounds_.largest_judged : !bounds_.skips_non_finite;
    if (!is_judged || (bounds_.admissible != nullptr && (*bounds_.admissible)[offset])) return 0;
    if (std::isnan(wanted)) return std::isnan(got) && bounds_.nan_matches ? 0 : kInfinity;
    if (std::isinf(wanted)) return got == wanted ? 0 : kInfinity;
    if (std::isinf(added) || (!std::isfinite(got) && bounds_.may_overflow)) return 0;
    double error = std::fabs(got - wanted);
    // Doubles lose the low bits of large 64-bit integers.
    if (are_integers() && std::fabs(wanted) >= 0x1p53)
      error = static_cast<double>(std::fabs(element_at(actual_, offset) - element_at(expected_, offset)));
    if (error == 0) return 0;
    const double ratio = error / (bounds_.tolerance.atol + (bounds_.tolerance.rtol * std::fabs(wanted)) + added);
    if (ratio <= 1) return ratio;
    if (is_floating(bounds_.precision) && got == round_to(bounds_.precision, wanted)) return 0;
    return std::isnan(ratio) ? kInfinity : ratio;
  }

  /// Of the block that is being visited.
  Block units{};
  Block more{};

  template <typename Visit>
  void for_each_pair_of_blocks(Visit visit) {
    Block scratch;
    for_each_block(actual_.size(), [&](std::size_t first, std::span<double> got) {
      const std::span<const double> wanted = read_block(expected_, first, std::span(scratch).first(got.size()));
      if (bounds_.allowance != nullptr) bounds_.allowance->measure(first, wanted, units, more);
      visit(first, read_block(actual_, first, got), wanted);
    });
  }

 private:
  const TensorView& actual_;
  const TensorView& expected_;
  const Bounds& bounds_;
};

}  // namespace

Census take_census(const TensorView& tensor) {
  Census census;
  long double squares = 0;
  const std::size_t count = tensor.size();
  for_each_block(count, [&](std::size_t first, std::span<double> scratch) {
    const std::span<const double> block = read_block(tensor, first, scratch);
    const BlockSums sums = sum_up(block);
    if (std::isnormal(sums.squares) || (sums.squares == 0 && sums.least == sums.most)) {
      squares += sums.squares;
      census.largest = std::max({census.largest, sums.most, -sums.least});
      return;
    }
    for (std::size_t i = 0; i < block.size(); ++i) {
      if (!std::isfinite(block[i])) {
        (std::isnan(block[i]) ? census.nan : census.inf).add(first + i);
        continue;
      }
      squares += static_cast<long double>(block[i]) * block[i];
      census.largest = std::max(census.largest, std::fabs(block[i]));
    }
  });
  const std::size_t finite = count - census.nan.count - census.inf.count;
  if (finite > 0) census.rms = static_cast<double>(std::sqrt(squares / static_cast<long double>(finite)));
  return census;
}

Occurrences find_negatives(const TensorView& tensor) {
  Occurrences found;
  for_each_block(tensor.size(), [&](std::size_t first, std::span<double> block) {
    load(tensor, first, block);
    for (std::size_t i = 0; i < block.size(); ++i) {
      if (block[i] < 0) found.add(first + i);
    }
  });
  return found;
}

std::size_t count_larger(const TensorView& tensor, double magnitude) {
  std::ptrdiff_t count = 0;
  for_each_block(tensor.size(), [&](std::size_t first, std::span<double> block) {
    load(tensor, first, block);
    count += std::ranges::count_if(block, [&](double x) { return std::isfinite(x) && std::fabs(x) > magnitude; });
  });
  return static_cast<std::size_t>(count);
}

Comparison compare(const TensorView& actual, const TensorView& expected, const Bounds& bounds) {
  Errors errors(actual, expected, bounds);
  Comparison result;
  UnitSums sums;
  errors.for_each_pair_of_blocks([&](std::size_t first, std::span<const double> got, std::span<const double> wanted) {
    if (bounds.allowance != nullptr) add_units(got, wanted, bounds.tolerance, errors.units, sums);
    // Most blocks hold neither a wrong element nor the worst so far.
    const bool may_be_inexact =
        errors.are_integers() && std::ranges::any_of(got, [](double x) { return std::fabs(x) >= 0x1p53; });
    if (!may_be_inexact && !any_beyond(got, wanted, bounds.tolerance, errors.more, std::min(result.worst_ratio, 1.0)))
      return;
    for (std::size_t i = 0; i < got.size(); ++i) {
      const double ratio = errors.ratio_at(first + i, got[i], wanted[i], errors.more[i]);
      if (ratio > 1) ++result.mismatches;
      if (ratio > result.worst_ratio) std::tie(result.worst, result.worst_ratio) = std::pair(first + i, ratio);
    }
  });
  result.mean_units = sums.root_mean();
  return result;
}

void for_each_error(const TensorView& actual, const TensorView& expected, const Bounds& bounds,
                    const std::function<void(std::size_t, double, double, double)>& visit) {
  Errors errors(actual, expected, bounds);
  errors.for_each_pair_of_blocks([&](std::size_t first, std::span<const double> got, std::span<const double> wanted) {
    for (std::size_t i = 0; i < got.size(); ++i)
      visit(first + i, got[i], wanted[i], errors.ratio_at(first + i, got[i], wanted[i], errors.more[i]));
  });
}

}  // namespace fleet
