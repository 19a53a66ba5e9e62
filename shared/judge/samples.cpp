#include "shared/judge/samples.hpp"

#include <set>

#include "shared/judge/compare.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

constexpr std::size_t kRun = 64;
constexpr std::size_t kRuns = 64;

/// Runs of neighbours: spread over the output, at its end, and one at each period from its start.
std::vector<std::size_t> choose_places(const Shape& shape) {
  const std::size_t size = element_count(shape);
  std::vector<std::size_t> starts = likely_periods(shape);
  for (std::size_t run = 0; run < kRuns; ++run) starts.push_back(std::max(size * run / kRuns, run * kRun));
  starts.push_back(size - std::min(size, kRun));
  std::set<std::size_t> places;
  for (const std::size_t start : starts) {
    for (std::size_t place = start; place < std::min(start + kRun, size); ++place) places.insert(place);
  }
  return {places.begin(), places.end()};
}

}  // namespace

std::vector<std::size_t> likely_periods(const Shape& shape) {
  const std::size_t size = element_count(shape);
  std::set<std::size_t> periods;
  for (std::size_t power = 1; power < size; power *= 2) periods.insert(power);
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const Around around(shape, axis);
    for (std::size_t rows = 1; rows < around.extent && size > 0; rows *= 2) periods.insert(rows * around.inner);
  }
  return {periods.begin(), periods.end()};
}

Samples::Samples(const Checks& checks, DType cell, const Tensors& inputs, const TensorView& first, DType dtype,
                 const Circumstances& circumstances)
    : name(first.name),
      shape(first.shape),
      places(choose_places(shape)),
      is_left_out(places.size()),
      is_float(is_floating(dtype)),
      is_hostile(circumstances.is_hostile),
      has_units(is_float && is_automatic(checks, cell, dtype) && checks.tolerances.empty() && !only_stores(dtype)),
      largest_judged_(circumstances.is_hostile ? largest_held(cell, dtype) : HUGE_VAL) {
  const Tolerance given = resolve_tolerance(checks, cell, dtype, circumstances.dims);
  std::tie(absolute_, relative_) = std::pair(given.atol, given.rtol);
  if (!is_floating(dtype) || (!circumstances.is_hostile && !is_automatic(checks, cell, dtype))) return;
  const Allowance allowance(checks, working_dtype(cell, dtype), inputs, first, take_census(first).rms,
                            Draws::impossible());
  absolute_ += allowance.allowed_at(0, 0);
  relative_ += (allowance.allowed_at(0, 0x1p100) - allowance.allowed_at(0, 0)) / 0x1p100;
  // Where both sides round to it, as stochastic rounding does, neighbouring values must stay apart.
  if (first.dtype == dtype || (checks.output_dtypes.empty() && !checks.output_dtype)) return;
  relative_ += traits(dtype).epsilon / 2;
  absolute_ += traits(dtype).smallest_positive / 2;
}

double Samples::tolerance_at(double value) const {
  return absolute_ + (relative_ * std::fabs(value));
}

void Samples::add(const TensorView& actual, const TensorView& expected) {
  for (const TensorView* side : {&actual, &expected}) {
    std::vector<double>& row = values.emplace_back();
    for (const std::size_t place : places) row.push_back(static_cast<double>(element_at(*side, place)));
  }
  for (std::size_t i = 0; i < places.size() && std::isfinite(largest_judged_); ++i) {
    if (!(std::fabs(values.back()[i]) <= largest_judged_)) is_left_out[i] = true;
  }
}

void add_samples(std::vector<Samples>& outputs, const Checks& checks, DType cell, const Tensors& inputs,
                 const Reading& reading, const Circumstances& circumstances) {
  for (const TensorView& wanted : outputs.empty() ? reading.expected : Tensors{}) {
    if (const TensorView* got = find_tensor(reading.actual, wanted.name))
      outputs.emplace_back(checks, cell, inputs, wanted, got->dtype, circumstances);
  }
  for (Samples& samples : outputs) {
    const TensorView* got = find_tensor(reading.actual, samples.name);
    const TensorView* wanted = find_tensor(reading.expected, samples.name);
    if (got == nullptr || wanted == nullptr || wanted->shape != samples.shape)
      throw InputError("the shape of the reference's output '" + samples.name +
                       "' is random too; judge it by a 'check'");
    samples.add(*got, *wanted);
  }
}

void Samples::excuse(std::size_t turn, const TensorView& disturbed) {
  for (std::size_t i = 0; i < places.size() && disturbed.shape == shape; ++i) {
    const double wanted = values[(2 * turn) + 1][i];
    if (std::fabs(static_cast<double>(element_at(disturbed, places[i])) - wanted) > tolerance_at(wanted))
      is_left_out[i] = true;
  }
}

}  // namespace fleet
