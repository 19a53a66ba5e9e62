#include "shared/judge/output_judge.hpp"

#include <fmt/core.h>

#include <cmath>

#include "shared/judge/pattern.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

constexpr std::int64_t kLongSum = 1024;
/// In eps. One rounding at the end makes 0.2.
constexpr double kMostSummingError = 0.9;

Tolerance looser_of(Tolerance one, Tolerance other) {
  return {std::max(one.atol, other.atol), std::max(one.rtol, other.rtol)};
}

/// Its checks run in the order that best names the cause.
class OutputJudge : JudgedOutput {
 public:
  explicit OutputJudge(const JudgedOutput& output) : JudgedOutput(output), wanted_(take_census(expected)) {}

  Judgement run() {
    if (wanted_.nan.count > 0 && wanted_.nan.count == expected.size() && refuses_nan()) return broken_reference();
    bounds_ = find_bounds();
    const Comparison comparison = compare(actual, expected, bounds_);
    // Without a mismatch, the output's NaNs are the reference's, and it can have an Inf only where something
    // overflowed.
    const bool plain = comparison.mismatches == 0 && wanted_.nan.count + wanted_.inf.count == 0 &&
                       wanted_.largest < traits(actual.dtype).highest && !checks.invariants.non_negative &&
                       (leeway.empty() || circumstances.is_hostile);
    Judgement judgement = plain ? Judgement{} : check_values(comparison);
    if (judgement.status == CellStatus::passed && is_long_sum_in_half()) judgement = check_summing();
    judgement.worst_error = std::max(judgement.worst_error, comparison.worst_ratio);
    judgement.compared = expected.size() - wanted_.nan.count;
    judgement.tolerances[expected.name] = bounds_.tolerance;
    if (judgement.status == CellStatus::passed && is_vacuous()) judgement.vacuous_outputs = {expected.name};
    judgement.is_telling = judgement.compared > 0 && judgement.vacuous_outputs.empty();
    return judgement;
  }

 private:
  bool refuses_nan() const {
    return !circumstances.is_hostile && (own != nullptr ? !own->equal_nan : checks.check_nan);
  }
  bool takes_leeway() const {
    return circumstances.is_hostile || (own == nullptr && is_automatic(checks, cell, actual.dtype));
  }

  /// An output narrower than the cell's dtype gets no credit for its own rounding, unless the config promises it.
  DType precision() const {
    const bool narrower = is_floating(cell) && traits(actual.dtype).epsilon > traits(cell).epsilon;
    return narrower && !checks.output_dtype && (own == nullptr || !own->encodes_bfloat16) ? cell : actual.dtype;
  }

  Bounds find_bounds() const {
    const bool is_scaled = circumstances.is_hostile || checks.preset == TolerancePreset::automatic;
    const Scale scale = is_scaled ? measure_scale(inputs, expected, wanted_.rms) : Scale{};
    Bounds bounds{own != nullptr ? Tolerance{own->atol, own->rtol}
                                 : resolve_tolerance(checks, cell, actual.dtype, scale, circumstances.dims),
                  precision()};
    if (takes_leeway()) bounds.leeway = leeway;
    if (!bounds.leeway.empty() && !is_floating(expected.dtype)) {
      bounds.plausible_integers = {find_negatives(expected).count > 0 ? -wanted_.largest : 0,
                                   std::max(wanted_.largest, longest_input() - 1)};
    }
    if (takes_leeway() && wanted_.largest == 0 && is_floating(actual.dtype) && !inputs.empty())
      bounds.tolerance.atol = std::max(bounds.tolerance.atol, noise_around_zero());
    if (circumstances.least.contains(expected.name))
      bounds.tolerance = looser_of(bounds.tolerance, circumstances.least.at(expected.name));
    bounds.nan_matches = own == nullptr || own->equal_nan || circumstances.is_hostile;
    if (!circumstances.is_hostile) return bounds;
    bounds.tolerance =
        looser_of(bounds.tolerance, resolve_tolerance({.output_dtype = precision()}, cell, actual.dtype, scale));
    bounds.skips_non_finite = circumstances.values != ValueKind::special;
    bounds.largest_judged =
        is_floating(actual.dtype)
            ? std::min(traits(actual.dtype).highest, traits(precision_of(cell, actual.dtype)).highest) / 2
            : traits(actual.dtype).highest;
    return bounds;
  }

  /// Fused kernels leave this where the reference's terms cancel exactly, as in a norm of one column, and nothing gives
  /// a scale. A backward pass starts from values that were rounded to the cell's dtype.
  double noise_around_zero() const {
    const double step = Leeway::step_of(precision());
    if (expected.name.starts_with("grad.")) return 4 * std::sqrt(step);
    return std::sqrt(std::min(step, traits(DType::float32).epsilon));
  }

  /// No index into an input is larger. It is one into a row if there is an output for each.
  double longest_input() const { return measure_scale(inputs, expected, wanted_.rms).terms; }

  bool is_long_sum_in_half() const {
    const auto is_summed = [&](std::int64_t extent) {
      return extent >= kLongSum && std::ranges::count(expected.shape, extent) == 0;
    };
    const double telling_elements = static_cast<double>(expected.size()) * std::pow(wanted_.rms / wanted_.largest, 2);
    return is_floating(cell) && traits(cell).bytes == 2 && is_floating(actual.dtype) &&
           traits(precision()).epsilon <= traits(cell).epsilon && own == nullptr &&
           is_automatic(checks, cell, actual.dtype) && circumstances.values == ValueKind::normal &&
           expected.size() >= 64 && telling_elements >= 8 && wanted_.largest < traits(cell).highest / 2 &&
           std::ranges::any_of(
               inputs, [&](const TensorView& each) { return std::ranges::any_of(each.shape, is_summed); });
  }

  /// A total that is rounded after each tile errs by too little to tell from one element, but plainly over all.
  Judgement check_summing() const {
    double squares = 0;
    for_each_error(actual, expected, bounds_, [&](std::size_t, double got, double wanted, double) {
      if (std::isfinite(got - wanted)) squares += (got - wanted) * (got - wanted);
    });
    const double error = std::sqrt(squares / static_cast<double>(expected.size()));
    const double step = traits(cell).epsilon * wanted_.rms;
    const double scatter = circumstances.leeway != nullptr ? circumstances.leeway->scatter_of(expected.name) : 0;
    const double allowed = std::max((kMostSummingError * step) + traits(cell).smallest_positive, 0.6 * scatter);
    if (error <= allowed) return {};
    return {
        .status = CellStatus::failed,
        .reason = fmt::format("the errors' root mean square is {:.2g} eps of the output's, outside the tolerance of "
                              "{:.2g}; a long sum that is carried in {} errs like that",
                              error / step, allowed / step, name_of(cell)),
        .worst_error = error / allowed,
        .takes_leeway = true};
  }

  bool is_vacuous() const {
    const auto allows_zero = [&](double size, double more) {
      return size <= std::max(more, bounds_.tolerance.atol + (bounds_.tolerance.rtol * size));
    };
    if (wanted_.largest == 0 || wanted_.inf.count > 0) return false;
    if (bounds_.leeway.empty()) return allows_zero(wanted_.largest, 0);
    for (std::size_t i = 0; i < bounds_.leeway.size(); ++i) {
      if (const auto value = static_cast<double>(element_at(expected, i));
          !std::isnan(value) && !allows_zero(std::fabs(value), bounds_.leeway[i]))
        return false;
    }
    return true;
  }

  std::optional<Judgement> check_finite() const {
    if (circumstances.is_hostile) return std::nullopt;
    const Census got = take_census(actual);
    const Invariants& invariants = checks.invariants;
    if (got.nan.count > 0 && (invariants.no_nan || refuses_nan())) {
      const char* rule = own != nullptr ? "equal_nan = false" : "check_nan";
      return forbidden("NaN", invariants.no_nan ? "invariant no_nan" : rule, got.nan, wanted_.nan);
    }
    if (got.inf.count > 0 && (invariants.no_inf || (checks.check_inf && own == nullptr)))
      return forbidden("Inf", invariants.no_inf ? "invariant no_inf" : "check_inf", got.inf, wanted_.inf);
    return wanted_.nan.count > 0 && refuses_nan() ? std::optional(broken_reference()) : std::nullopt;
  }

  Judgement check_values(const Comparison& comparison) const {
    if (auto judgement = check_finite()) return std::move(*judgement);
    if (comparison.mismatches > 0) {
      Judgement judgement =
          at(comparison.worst, comparison.mismatches,
             fmt::format("{} of {} outside the tolerance", comparison.mismatches, count_of(actual.size(), "element")));
      judgement.takes_leeway = takes_leeway();
      return judgement;
    }
    const Occurrences negative = checks.invariants.non_negative ? find_negatives(actual) : Occurrences{};
    if (negative.count == 0 || (circumstances.is_hostile && find_negatives(expected).count > 0)) return {};
    return forbidden("negative", "invariant non_negative", negative, find_negatives(expected));
  }

  Judgement forbidden(std::string_view kind, std::string_view rule, Occurrences got, Occurrences wanted) const {
    const std::string hint =
        wanted.count > 0 ? fmt::format(" (the reference has {}; turn the check off if they are meant)", wanted.count)
                         : "";
    return at(got.first, got.count,
              fmt::format("{}: {} of {} {}{}", rule, got.count, count_of(actual.size(), "element"), kind, hint));
  }

  Judgement broken_reference() const {
    return {CellStatus::error, fmt::format("the reference gave NaN for {} of {}; narrow the inputs' range, or set {}",
                                           wanted_.nan.count, count_of(expected.size(), "element"),
                                           own != nullptr ? "equal_nan = true" : "check_nan = false")};
  }

  Judgement at(std::size_t offset, std::size_t count, std::string reason) const {
    Mismatch mismatch{.output = actual.name,
                      .index = unravel(offset, actual.shape),
                      .actual = format_element(actual, offset),
                      .expected = format_element(expected, offset),
                      .atol = bounds_.tolerance.atol,
                      .rtol = bounds_.tolerance.rtol,
                      .wrong_elements = count,
                      .elements = actual.size()};
    describe_errors(actual, expected, bounds_, mismatch);
    return {CellStatus::failed, std::move(reason), std::move(mismatch)};
  }

  Census wanted_;
  Bounds bounds_;
};

}  // namespace

Judgement judge_values(const JudgedOutput& output) {
  return OutputJudge(output).run();
}

}  // namespace fleet
