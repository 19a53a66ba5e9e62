#include "shared/judge/output_judge.hpp"

#include <fmt/core.h>

#include <cmath>
#include <optional>

#include "shared/judge/choices.hpp"
#include "shared/judge/pattern.hpp"
#include "shared/judge/rule.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

/// Its checks run in the order that best names the cause.
class OutputJudge : JudgedOutput {
 public:
  explicit OutputJudge(const JudgedOutput& output) : JudgedOutput(output), wanted_(take_census(expected)) {}

  Judgement run() {
    if (wanted_.nan.count > 0 && wanted_.nan.count == expected.size() && refuses_nan()) return broken_reference();
    find_bounds();
    const Comparison comparison = compare(actual, expected, bounds_);
    const double mean_limit = allowance_ ? allowance_->mean_limit() : 1;
    const bool is_off = comparison.mismatches > 0 || comparison.mean_units > mean_limit;
    // Without a mismatch, the output's NaNs are the reference's or the draws', and it can have an Inf only where
    // something overflowed.
    const bool may_lack_numbers = is_off || draws.count() > 0 || wanted_.nan.count + wanted_.inf.count > 0 ||
                                  wanted_.largest > largest_held(cell, actual.dtype);
    std::optional<Judgement> fault = may_lack_numbers ? check_finite() : std::nullopt;
    const bool is_undecided = is_off && takes_draws() && !draws.is_complete();
    if (!fault && is_undecided) return {.status = CellStatus::failed, .wants_draws = true};

    Judgement judgement = fault.value_or(Judgement{});
    judgement.is_partial = is_undecided;
    if (judgement.status != CellStatus::error && is_off && !is_undecided)
      comparison.mismatches > 0 ? add_wrong(comparison, judgement) : add_too_far(comparison, mean_limit, judgement);
    if (judgement.status != CellStatus::error) check_sign(judgement);
    judgement.has_overflowed = wanted_.largest > largest_held(cell, actual.dtype);
    judgement.worst_error = std::max(judgement.worst_error, comparison.worst_ratio);
    judgement.compared = expected.size() - wanted_.nan.count;
    if (judgement.status == CellStatus::passed && is_vacuous()) judgement.vacuous_outputs = {expected.name};
    judgement.is_telling = judgement.compared > 0 && judgement.vacuous_outputs.empty();
    return judgement;
  }

  Judgement run_on_numbers() {
    const bool has_none = wanted_.nan.count + wanted_.inf.count == 0;
    Judgement judgement = check_finite().value_or(Judgement{});
    if (judgement.status != CellStatus::error) check_sign(judgement);
    judgement.has_overflowed = !has_none || wanted_.largest > largest_held(cell, actual.dtype);
    return judgement;
  }

 private:
  bool refuses_nan() const {
    return !circumstances.is_hostile && (own != nullptr ? !own->equal_nan : checks.check_nan);
  }
  bool takes_draws() const {
    return circumstances.is_hostile || (own == nullptr && is_automatic(checks, cell, actual.dtype));
  }

  /// An output narrower than the cell's dtype gets no credit for its own rounding, unless the config promises it.
  DType precision() const {
    const bool narrower = is_floating(cell) && traits(actual.dtype).epsilon > traits(cell).epsilon;
    return narrower && !checks.output_dtype && (own == nullptr || !own->encodes_bfloat16) ? cell : actual.dtype;
  }

  void find_bounds() {
    bounds_ = {own != nullptr ? Tolerance{own->atol, own->rtol}
                              : resolve_tolerance(checks, cell, actual.dtype, circumstances.dims),
               precision()};
    // Nobody wrote an atol for such values, so it grows with the output.
    if (circumstances.values == ValueKind::large && is_floating(actual.dtype))
      bounds_.tolerance.atol *= std::max(wanted_.rms, 1.0);
    if (takes_draws()) add_automatic_bounds();
    bounds_.nan_matches = own == nullptr || own->equal_nan || circumstances.is_hostile;
    const double largest = largest_held(cell, actual.dtype);
    if (circumstances.is_hostile) {
      bounds_.skips_non_finite = circumstances.values != ValueKind::special;
      bounds_.largest_judged = largest;
      bounds_.may_overflow = draws.overflows() || (is_floating(actual.dtype) && wanted_.largest > largest);
    } else if (allowance_ && wanted_.largest > largest) {
      const std::size_t overflowing = count_larger(expected, largest);
      if (static_cast<double>(overflowing) > kMostOverflowing * static_cast<double>(expected.size())) return;
      bounds_.largest_judged = largest;
      allowed_infs_ = overflowing;
    }
  }

  void add_automatic_bounds() {
    if (!is_floating(actual.dtype)) {
      if (!draws.is_complete()) return;
      admissible_ = find_admissible(actual, whole, draws, picked);
      bounds_.admissible = &admissible_;
      return;
    }
    const DType working = working_dtype(cell, actual.dtype);
    bounds_.allowance = &allowance_.emplace(checks, working, inputs, whole, wanted_.rms, draws, picked);
    // A dtype that only stores the result rounds it once.
    const DTypeTraits& stored = traits(precision());
    if (stored.epsilon <= traits(working).epsilon && stored.highest >= traits(working).highest / 2) return;
    if (is_code(actual.dtype)) return;  // The reference's are rounded already, and half a step would reach the next.
    bounds_.tolerance.rtol += stored.epsilon / 2;
    bounds_.tolerance.atol += stored.smallest_positive / 2;
  }

  double allowed_at(std::size_t offset, double value) const {
    return bounds_.tolerance.atol + (bounds_.tolerance.rtol * std::fabs(value)) +
           (bounds_.allowance != nullptr ? bounds_.allowance->allowed_at(offset, value) : 0);
  }

  bool is_vacuous() const {
    if (wanted_.largest == 0 || wanted_.inf.count > 0) return false;
    if (draws.of(expected.name) == nullptr) return wanted_.largest <= allowed_at(0, wanted_.largest);
    for (std::size_t i = 0, count = expected.size(); i < count; ++i) {
      if (const auto value = static_cast<double>(element_at(expected, i)); std::fabs(value) > allowed_at(i, value))
        return false;
    }
    return true;
  }

  std::optional<Judgement> check_finite() const {
    if (circumstances.is_hostile) return std::nullopt;
    const Census got = take_census(actual);
    const Invariants& invariants = checks.invariants;
    Judgement judgement;
    if (got.nan.count > 0 && (invariants.no_nan || refuses_nan())) {
      const char* rule = own != nullptr ? "equal_nan = false" : "check_nan";
      forbid(FindingKind::nan, invariants.no_nan ? "invariant no_nan" : rule, got.nan, wanted_.nan, judgement);
    }
    if (got.inf.count > 0 &&
        (invariants.no_inf || (checks.check_inf && own == nullptr && got.inf.count > allowed_infs_)))
      forbid(FindingKind::inf, invariants.no_inf ? "invariant no_inf" : "check_inf", got.inf, wanted_.inf, judgement);
    if (judgement.status == CellStatus::failed) return judgement;
    return wanted_.nan.count > 0 && refuses_nan() ? std::optional(broken_reference()) : std::nullopt;
  }

  void add_wrong(const Comparison& comparison, Judgement& judgement) const {
    add_at(comparison.worst, {.kind = FindingKind::values, .count = comparison.mismatches}, judgement);
  }

  /// The elements that it shows are those beyond the limit of the mean.
  void add_too_far(const Comparison& comparison, double limit, Judgement& judgement) {
    if (allowance_) allowance_ = allowance_->narrowed_to(limit);
    const Comparison beyond = compare(actual, expected, bounds_);
    add_at(beyond.worst,
           {.kind = FindingKind::mean_error,
            .count = beyond.mismatches,
            .mean_units = comparison.mean_units,
            .mean_limit = limit},
           judgement);
    judgement.worst_error = comparison.mean_units / limit;
    judgement.findings.back().elements = {.worst_error = judgement.worst_error};
  }

  void check_sign(Judgement& judgement) const {
    const Occurrences negative = checks.invariants.non_negative ? find_negatives(actual) : Occurrences{};
    if (negative.count == 0 || (circumstances.is_hostile && find_negatives(expected).count > 0)) return;
    forbid(FindingKind::negative, "", negative, find_negatives(expected), judgement);
  }

  void forbid(FindingKind kind, const char* rule, Occurrences got, Occurrences wanted, Judgement& judgement) const {
    add_at(got.first, {.kind = kind, .cause = rule, .count = got.count, .count_in_reference = wanted.count}, judgement);
  }

  Judgement broken_reference() const {
    return {.status = CellStatus::error,
            .obstacle = fmt::format("the reference gave NaN for {} of {}; narrow the inputs' range, or set {}",
                                    wanted_.nan.count, count_of(expected.size(), "element"),
                                    own != nullptr ? "equal_nan = true" : "check_nan = false")};
  }

  /// `offset` is that of the element which shows it best.
  void add_at(std::size_t offset, Finding finding, Judgement& judgement) const {
    Mismatch mismatch{.output = actual.name,
                      .index = unravel(offset, actual.shape),
                      .actual = format_element(actual, offset),
                      .expected = format_element(expected, offset),
                      .atol = bounds_.tolerance.atol,
                      .rtol = bounds_.tolerance.rtol,
                      .wrong_elements = finding.count,
                      .elements = actual.size()};
    const auto value = static_cast<double>(element_at(expected, offset));
    if (allowance_ && std::isfinite(allowed_at(offset, value))) {
      mismatch.atol += allowance_->allowed_at(offset, value);
      mismatch.allowance = allowance_->explain(offset, value);
    } else if (bounds_.admissible != nullptr) {
      mismatch.allowance = "an integer may differ only as the reference's own do, under rounding or at a tie";
    }
    const WrongElements elements = describe_errors(actual, expected, bounds_, mismatch);
    if (finding.kind == FindingKind::values) finding.elements = elements;
    finding.output = expected.name;
    finding.total = actual.size();
    judgement.status = CellStatus::failed;
    judgement.findings.push_back(std::move(finding));
    if (!judgement.mismatch) judgement.mismatch = std::move(mismatch);
  }

  Census wanted_;
  std::optional<Allowance> allowance_;
  std::vector<bool> admissible_;
  Bounds bounds_;
  std::size_t allowed_infs_ = 0;
};

}  // namespace

Judgement judge_values(const JudgedOutput& output) {
  return OutputJudge(output).run();
}

Judgement judge_part(JudgedOutput part, const Picked& got, const Picked& wanted) {
  TensorStore room;
  const Shape whole = part.actual.shape;
  part.actual = gather(part.actual, got, room);
  part.expected = gather(part.expected, wanted, room);
  part.picked = wanted.offsets;
  Judgement judgement = judge_values(part);
  if (auto& mismatch = judgement.mismatch)
    mismatch->index = unravel(got.offsets[ravel(mismatch->index, got.shape)], whole);
  return judgement;
}

Judgement judge_numbers(JudgedOutput output) {
  if (const TensorView& own = output.actual; own.shape != output.expected.shape)
    output.expected = {output.expected.name, own.dtype, own.shape, own.data};
  return OutputJudge(output).run_on_numbers();
}

}  // namespace fleet
