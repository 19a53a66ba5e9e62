#include "shared/judge/compare.hpp"

#include <cmath>
#include <limits>

#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Sums in four lanes, which lets the compiler use vector instructions.
double sum_of_squares(std::span<const double> values) {
  std::array<double, 4> lanes{};
  std::size_t i = 0;
  for (; i + lanes.size() <= values.size(); i += lanes.size()) {
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) lanes[lane] += values[i + lane] * values[i + lane];
  }
  for (; i < values.size(); ++i) lanes[0] += values[i] * values[i];
  return lanes[0] + lanes[1] + lanes[2] + lanes[3];
}

template <typename Predicate>
void count_into(Occurrences& found, std::size_t first, std::span<const double> values, Predicate is_one) {
  const auto count = static_cast<std::size_t>(std::ranges::count_if(values, is_one));
  if (count > 0 && found.count == 0) {
    found.first = first + static_cast<std::size_t>(std::ranges::find_if(values, is_one) - values.begin());
  }
  found.count += count;
}

void record(Comparison& result, std::size_t offset, double ratio) {
  if (ratio > 1) ++result.mismatches;
  if (ratio > result.worst_ratio) {
    result.worst_ratio = ratio;
    result.worst = offset;
  }
}

double error_ratio(double actual, double expected, double allowed, DType precision) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  const bool finite = std::isfinite(actual) && std::isfinite(expected);
  const double ratio = finite ? std::fabs(actual - expected) / allowed : kInfinity;
  if (ratio <= 1) return ratio;
  if (is_floating(precision) && actual == round_to(precision, expected)) return 0;
  return std::isnan(ratio) ? kInfinity : ratio;
}

/// Doubles would lose the low bits of large 64-bit integers.
void compare_exactly(const TensorView& actual, const TensorView& expected, Tolerance tolerance, std::size_t offset,
                     Comparison& result) {
  const long double wanted = element_at(expected, offset);
  const auto error = static_cast<double>(std::fabs(element_at(actual, offset) - wanted));
  if (error > 0)
    record(result, offset, error / (tolerance.atol + (tolerance.rtol * std::fabs(static_cast<double>(wanted)))));
}

}  // namespace

Census take_census(const TensorView& tensor) {
  Census census;
  long double squares = 0;
  const std::size_t count = tensor.size();
  for_each_block(count, [&](std::size_t first, std::span<double> block) {
    load(tensor, first, block);
    count_into(census.negative, first, block, [](double x) { return x < 0; });
    if (const double sum = sum_of_squares(block); std::isnormal(sum)) {
      squares += sum;
      return;
    }
    for (std::size_t i = 0; i < block.size(); ++i) {
      if (std::isnan(block[i])) {
        census.nan.add(first + i);
      } else if (std::isinf(block[i])) {
        census.inf.add(first + i);
      } else if (block[i] != 0) {
        squares += static_cast<long double>(block[i]) * block[i];
      }
    }
  });
  const std::size_t finite = count - census.nan.count - census.inf.count;
  if (finite > 0) census.rms = static_cast<double>(std::sqrt(squares / static_cast<long double>(finite)));
  return census;
}

Comparison compare(const TensorView& actual, const TensorView& expected, Tolerance tolerance, DType precision) {
  const bool integers = !is_floating(actual.dtype) && !is_floating(expected.dtype);
  Comparison result;
  Block wanted;
  for_each_block(actual.size(), [&](std::size_t first, std::span<double> got) {
    load(actual, first, got);
    load(expected, first, std::span(wanted).first(got.size()));
    for (std::size_t i = 0; i < got.size(); ++i) {
      const double allowed = tolerance.atol + (tolerance.rtol * std::fabs(wanted[i]));
      if (integers && std::fabs(wanted[i]) >= 0x1p53) {
        compare_exactly(actual, expected, tolerance, first + i, result);
      } else if (!(std::fabs(got[i] - wanted[i]) < allowed * std::min(result.worst_ratio, 1.0))) {
        // Most elements pass and are not the worst so far, and never get here. A NaN always does.
        record(result, first + i, error_ratio(got[i], wanted[i], allowed, precision));
      }
    }
  });
  return result;
}

}  // namespace fleet
