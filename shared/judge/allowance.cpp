#include "shared/judge/allowance.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "shared/base/vectorized.hpp"
#include "shared/judge/rule.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

/// Half of the most that rounding to the dtype moves a value, as a share of it. That is about its usual error.
double usual_rounding(DType dtype) {
  return traits(dtype).epsilon / 4 * (traits(dtype).bytes >= 4 ? kFastMathRoundings : 1);
}

/// GPUs may flush what lies below float32's normal numbers to zero.
double least_step(DType dtype) {
  if (dtype == DType::float16) return traits(dtype).smallest_positive / 2;
  return dtype == DType::float64 ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
}

/// The magnitude that one in twenty of the finite, non-zero elements lies below, from an evenly spread sample.
double low_magnitude(const TensorView& tensor) {
  const std::size_t count = tensor.size();
  const std::size_t stride = (count / 512) | 1U;  // Odd, so that it does not stay in one column.
  std::vector<double> sample;
  for (std::size_t offset = 0; offset < count; offset += stride) {
    const double magnitude = std::fabs(static_cast<double>(element_at(tensor, offset)));
    if (std::isnormal(magnitude)) sample.push_back(magnitude);
  }
  if (sample.empty()) return 0;
  const auto low = sample.begin() + (std::ssize(sample) / 20);
  std::ranges::nth_element(sample, low);
  return *low;
}

/// The most terms that an output is likely to be the sum of.
double count_terms(const Tensors& inputs, const TensorView& output) {
  std::int64_t terms = 1;
  for (const TensorView& input : inputs) {
    terms = std::max(terms, static_cast<std::int64_t>(input.size() / std::max<std::size_t>(output.size(), 1)));
    for (const std::int64_t extent : input.shape) terms = std::max(terms, extent);
  }
  return static_cast<double>(terms);
}

FLEET_VECTORIZED void fill_least_units(std::span<const double> wanted, double relative, double absolute, double most,
                                       std::span<double> units, std::span<double> allowed) {
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    units[i] = (relative * std::fabs(wanted[i])) + absolute;
    allowed[i] = most * units[i];
  }
}

}  // namespace

DType working_dtype(DType cell, DType output) {
  const DType dtype = is_floating(cell) ? cell : output;
  // Float8 only stores values, and tensor cores add them up with little more than half precision.
  return only_stores(dtype) ? DType::bfloat16 : dtype;
}

double largest_held(DType cell, DType output) {
  const DTypeTraits& own = traits(output);
  if (!is_floating(output)) return own.highest;
  // Nothing is computed in such a dtype, and a quantiser aims at its very top.
  const double highest = only_stores(output) ? own.highest * (1 + (own.epsilon / 4)) : own.highest / 2;
  return std::min(highest, traits(working_dtype(cell, output)).highest / 2);
}

DType drawn_dtype(const Checks& checks, DType cell, DType input) {
  const DType own = working_dtype(input, input);
  const auto is_half = [](DType dtype) { return traits(dtype).bytes == 2; };
  const bool promises_half = (checks.output_dtype && is_half(*checks.output_dtype)) ||
                             std::ranges::any_of(std::views::values(checks.output_dtypes), is_half);
  const DType coarsest = promises_half ? own : working_dtype(cell, input);
  return traits(own).epsilon < traits(coarsest).epsilon ? own : coarsest;
}

Allowance::Allowance(const Checks& checks, DType working, const Tensors& inputs, const TensorView& expected, double rms,
                     const Draws& draws, std::span<const std::size_t> picked)
    : working_(working),
      expected_(expected),
      scatter_(draws.of(expected.name)),
      picked_(picked),
      is_blind_(draws.is_blind()),
      counts_reach_(draws.count() >= kFineDraws),
      units_allowed_(kWorstUnits),
      scale_(rms <= 1 ? rms : std::clamp(kMostScaleOverLow * low_magnitude(expected), 1.0, rms)) {
  const DType accumulator = working == DType::float64 ? working : DType::float32;
  double of_scale = kScaleSteps * traits(accumulator).epsilon;
  relative_ = usual_rounding(working);
  if (is_blind_) {
    // What could not be seen is taken for one more rounding, and a sum of as many terms as there could be.
    const bool adds_in_half = std::ranges::count(checks.precision, Precision::half_accumulation) > 0;
    const double summing = traits(adds_in_half ? working : accumulator).epsilon / 4;
    const double terms = draws.terms().value_or(count_terms(inputs, expected));
    const double unseen = usual_rounding(working) + (summing * std::sqrt(terms));
    relative_ += unseen;
    of_scale += unseen;
  }
  absolute_ = (of_scale * scale_) + least_step(working);
}

double Allowance::spread_at(std::size_t place) const {
  return scatter_ != nullptr ? std::sqrt(scatter_->squares[place] / kFineDraws) : 0;
}

double Allowance::reach_at(std::size_t place, double wanted) const {
  if (scatter_ == nullptr || !counts_reach_) return 0;
  // The other side of a jump is rounded too.
  return std::max(scatter_->span.high[place] - wanted, wanted - scatter_->span.low[place]) *
         (1 + (kWorstUnits * relative_));
}

void Allowance::measure(std::size_t first, std::span<const double> wanted, std::span<double> units,
                        std::span<double> allowed) const {
  fill_least_units(wanted, relative_, absolute_, units_allowed_, units, allowed);
  for (std::size_t i = 0; scatter_ != nullptr && i < wanted.size(); ++i) {
    const std::size_t place = place_of(first + i);
    units[i] = std::max(units[i], spread_at(place));
    allowed[i] = (units_allowed_ * units[i]) + reach_at(place, wanted[i]);
  }
}

double Allowance::allowed_at(std::size_t offset, double wanted) const {
  double unit = 0;
  double allowed = 0;
  measure(offset, {&wanted, 1}, {&unit, 1}, {&allowed, 1});
  return allowed;
}

double Allowance::mean_limit() const {
  // Before the last fine draw, the units are too small to measure the draws by.
  if (scatter_ == nullptr || std::ssize(scatter_->samples) < kFineDraws) return kMeanUnits;
  std::vector<double> means(scatter_->samples.size());
  double counted = 0;
  for (std::size_t i = 0; i < scatter_->samples.front().size(); ++i) {
    const std::size_t place = i * scatter_->stride;
    const double unit = std::max(least_unit(static_cast<double>(element_at(expected_, place))), spread_at(place));
    if (!std::isfinite(unit)) continue;
    ++counted;
    for (std::size_t draw = 0; draw < means.size(); ++draw)
      means[draw] += std::pow(scatter_->samples[draw][i] / unit, 2);
  }
  double sum = 0;
  double squares = 0;
  for (const double mean : means) {
    sum += std::sqrt(mean / std::max(counted, 1.0));
    squares += mean / std::max(counted, 1.0);
  }
  const double variance = (squares - (sum * sum / kFineDraws)) / (kFineDraws - 1);
  return kMeanUnits + (kMeanDeviations * std::sqrt(std::max(variance, 0.0)));
}

Allowance Allowance::narrowed_to(double units) const {
  Allowance narrowed = *this;
  narrowed.units_allowed_ = units;
  narrowed.counts_reach_ = false;
  return narrowed;
}

std::string Allowance::explain(std::size_t offset, double wanted) const {
  const std::size_t place = place_of(offset);
  const double spread = spread_at(place);
  const double least = least_unit(wanted);
  const double reach = reach_at(place, wanted);
  return fmt::format(
      "{:.3g} units of {:.3g}{}. The unit is the larger of {:.3g}, by which rounding {} moves the reference here, and "
      "{:.3g}, for rounding to {} in an output of scale {:.3g}",
      units_allowed_, std::max(spread, least),
      reach > 0 ? fmt::format(", plus the {:.3g} that the draws reached", reach) : "", spread,
      is_blind_ ? "its inputs" : "each step", least, name_of(working_), scale_);
}

}  // namespace fleet
