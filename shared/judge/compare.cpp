#include "shared/judge/compare.hpp"

#include <cmath>
#include <numeric>

#include "shared/base/vectorized.hpp"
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

/// Whether any element errs by more than `share` of its tolerance, or is no number.
FLEET_VECTORIZED bool any_beyond(std::span<const double> got, std::span<const double> wanted, Tolerance tolerance,
                                 double share) {
  const double atol = share * tolerance.atol;
  const double rtol = share * tolerance.rtol;
  std::int64_t within = 0;
  for (std::size_t i = 0; i < got.size(); ++i)
    within += std::fabs(got[i] - wanted[i]) - (atol + (rtol * std::fabs(wanted[i]))) <= 0 ? 1 : 0;
  return within < std::ssize(got);
}

class Errors {
 public:
  Errors(const TensorView& actual, const TensorView& expected, const Bounds& bounds)
      : actual_(actual), expected_(expected), bounds_(bounds) {}

  bool are_integers() const { return !is_floating(actual_.dtype) && !is_floating(expected_.dtype); }

  double ratio_at_tie(double got, double wanted) const {
    const auto [least, most] = bounds_.plausible_integers;
    return std::fabs(got - wanted) <= 1 || (least <= got && got <= most) ? 0 : kInfinity;
  }

  double ratio_at(std::size_t offset, double got, double wanted) const {
    const double leeway = bounds_.leeway.empty() ? 0 : bounds_.leeway[offset];
    const bool is_judged =
        std::isfinite(wanted) ? std::fabs(wanted) <= bounds_.largest_judged : !bounds_.skips_non_finite;
    if (!is_judged) return 0;
    if (std::isinf(leeway)) return is_floating(expected_.dtype) ? 0 : ratio_at_tie(got, wanted);
    if (std::isnan(wanted)) return std::isnan(got) && bounds_.nan_matches ? 0 : kInfinity;
    double error = got == wanted ? 0 : std::fabs(got - wanted);
    // Doubles lose the low bits of large 64-bit integers.
    if (are_integers() && std::fabs(wanted) >= 0x1p53)
      error = static_cast<double>(std::fabs(element_at(actual_, offset) - element_at(expected_, offset)));
    if (error == 0) return 0;
    const double ratio =
        error / std::max(leeway, bounds_.tolerance.atol + (bounds_.tolerance.rtol * std::fabs(wanted)));
    if (ratio <= 1) return ratio;
    if (is_floating(bounds_.precision) && got == round_to(bounds_.precision, wanted)) return 0;
    return std::isnan(ratio) ? kInfinity : ratio;
  }

  template <typename Visit>
  void for_each_pair_of_blocks(Visit visit) const {
    Block wanted;
    for_each_block(actual_.size(), [&](std::size_t first, std::span<double> got) {
      visit(first, read_block(actual_, first, got), read_block(expected_, first, std::span(wanted).first(got.size())));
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

Comparison compare(const TensorView& actual, const TensorView& expected, const Bounds& bounds) {
  const Errors errors(actual, expected, bounds);
  Comparison result;
  errors.for_each_pair_of_blocks([&](std::size_t first, std::span<const double> got, std::span<const double> wanted) {
    // Most blocks hold neither a wrong element nor the worst so far.
    const bool may_be_inexact =
        errors.are_integers() && std::ranges::any_of(got, [](double x) { return std::fabs(x) >= 0x1p53; });
    if (!may_be_inexact && !any_beyond(got, wanted, bounds.tolerance, std::min(result.worst_ratio, 1.0))) return;
    for (std::size_t i = 0; i < got.size(); ++i) {
      const double ratio = errors.ratio_at(first + i, got[i], wanted[i]);
      if (ratio > 1) ++result.mismatches;
      if (ratio > result.worst_ratio) std::tie(result.worst, result.worst_ratio) = std::pair(first + i, ratio);
    }
  });
  return result;
}

void for_each_error(const TensorView& actual, const TensorView& expected, const Bounds& bounds,
                    const std::function<void(std::size_t, double, double, double)>& visit) {
  const Errors errors(actual, expected, bounds);
  errors.for_each_pair_of_blocks([&](std::size_t first, std::span<const double> got, std::span<const double> wanted) {
    for (std::size_t i = 0; i < got.size(); ++i)
      visit(first + i, got[i], wanted[i], errors.ratio_at(first + i, got[i], wanted[i]));
  });
}

}  // namespace fleet
