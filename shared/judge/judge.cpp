#include "shared/judge/judge.hpp"

#include <fmt/core.h>

#include <cmath>

#include "shared/judge/compare.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

Judgement failure(std::string reason) {
  return {.status = CellStatus::failed, .reason = std::move(reason)};
}

Strings names_of(const Tensors& tensors) {
  Strings names;
  for (const TensorView& tensor : tensors) names.push_back(tensor.name);
  return names;
}

/// Judges one output. Its checks run in the order that best names the cause.
class OutputJudge {
 public:
  OutputJudge(const Checks& checks, DType cell, const Tensors& inputs, const TensorView& actual,
              const TensorView& expected)
      : checks_(checks), cell_(cell), inputs_(inputs), actual_(actual), expected_(expected) {}

  Judgement run() {
    const Census wanted = take_census(expected_);
    if (wanted.nan.count > 0 && wanted.nan.count == expected_.size() && checks_.check_nan)
      return broken_reference(wanted);
    if (const std::string fault = check_form(); !fault.empty()) return failure(fault);

    const bool scaled = checks_.preset == TolerancePreset::automatic;
    tolerance_ = resolve_tolerance(checks_, cell_, actual_.dtype,
                                   scaled ? measure_scale(inputs_, expected_, wanted.rms) : Scale{});
    const Comparison comparison = compare(actual_, expected_, tolerance_, precision());
    // Without a mismatch, the output's NaNs are the reference's, and it can have an Inf only where something
    // overflowed.
    const bool plain = comparison.mismatches == 0 && wanted.nan.count + wanted.inf.count == 0 &&
                       wanted.rms * std::sqrt(expected_.size()) < traits(actual_.dtype).highest &&
                       !checks_.invariants.non_negative;
    Judgement judgement = plain ? Judgement{} : check_values(wanted, comparison);
    judgement.worst_error = comparison.worst_ratio;
    judgement.compared = expected_.size() - wanted.nan.count;
    return judgement;
  }

 private:
  /// An output narrower than the cell's dtype gets no credit for its own rounding, unless the config promises it.
  DType precision() const {
    const bool narrower = is_floating(cell_) && traits(actual_.dtype).epsilon > traits(cell_).epsilon;
    return narrower && !checks_.output_dtype ? cell_ : actual_.dtype;
  }

  std::string check_form() const {
    if (actual_.shape != expected_.shape) {
      return fmt::format("the shape is {}, but the reference's is {}", format_shape(actual_.shape),
                         format_shape(expected_.shape));
    }
    if (checks_.output_dtype && actual_.dtype != *checks_.output_dtype) {
      return fmt::format("the dtype is {}, but output_dtype is {}", name_of(actual_.dtype),
                         name_of(*checks_.output_dtype));
    }
    if (checks_.invariants.shape_preserved && !inputs_.empty() && actual_.shape != inputs_.front().shape) {
      return fmt::format("invariant shape_preserved: the shape is {}, but that of input '{}' is {}",
                         format_shape(actual_.shape), inputs_.front().name, format_shape(inputs_.front().shape));
    }
    return {};
  }

  Judgement check_values(const Census& wanted, const Comparison& comparison) const {
    const Census got = take_census(actual_);
    const Invariants& invariants = checks_.invariants;
    if (got.nan.count > 0 && (invariants.no_nan || checks_.check_nan)) {
      return forbidden("NaN", invariants.no_nan ? "invariant no_nan" : "check_nan", got.nan, wanted.nan);
    }
    if (got.inf.count > 0 && (invariants.no_inf || checks_.check_inf)) {
      return forbidden("Inf", invariants.no_inf ? "invariant no_inf" : "check_inf", got.inf, wanted.inf);
    }
    if (wanted.nan.count > 0 && checks_.check_nan) return broken_reference(wanted);
    if (comparison.mismatches > 0) {
      return at(
          comparison.worst, comparison.mismatches,
          fmt::format("{} of {} outside the tolerance", comparison.mismatches, count_of(actual_.size(), "element")));
    }
    if (got.negative.count > 0 && invariants.non_negative) {
      return forbidden("negative", "invariant non_negative", got.negative, wanted.negative);
    }
    return {};
  }

  Judgement forbidden(std::string_view kind, std::string_view rule, Occurrences got, Occurrences wanted) const {
    return at(
        got.first, got.count,
        fmt::format("{}: {} of {} {}{}", rule, got.count, count_of(actual_.size(), "element"), kind,
                    wanted.count > 0
                        ? fmt::format(" (the reference has {}; turn the check off if they are meant)", wanted.count)
                        : ""));
  }

  Judgement broken_reference(const Census& wanted) const {
    return {
        .status = CellStatus::error,
        .reason = fmt::format("the reference gave NaN for {} of {}; narrow the inputs' range, or set check_nan = false",
                              wanted.nan.count, count_of(expected_.size(), "element"))};
  }

  Judgement at(std::size_t offset, std::size_t count, std::string reason) const {
    Judgement judgement = failure(std::move(reason));
    judgement.mismatch = {.output = actual_.name,
                          .index = unravel(offset, actual_.shape),
                          .actual = format_element(actual_, offset),
                          .expected = format_element(expected_, offset),
                          .atol = tolerance_.atol,
                          .rtol = tolerance_.rtol,
                          .wrong_elements = count,
                          .elements = actual_.size()};
    return judgement;
  }

  const Checks& checks_;
  DType cell_;
  const Tensors& inputs_;
  const TensorView& actual_;
  const TensorView& expected_;
  Tolerance tolerance_;
};

}  // namespace

Judgement judge(const Checks& checks, DType cell, const Tensors& inputs, const Tensors& actual,
                const Tensors& expected) {
  if (expected.empty()) return {.status = CellStatus::error, .reason = "the reference returned no output"};
  if (actual.size() != expected.size()) {
    return failure(
        fmt::format("the op returned {}, but the reference {}", count_of(actual.size(), "output"), expected.size()));
  }
  const bool single = expected.size() == 1;
  Judgement all;
  for (const TensorView& wanted : expected) {
    const auto got = single ? actual.begin() : std::ranges::find(actual, wanted.name, &TensorView::name);
    if (got == actual.end()) {
      return failure(fmt::format("the op's outputs are named {}, but the reference's {}", join(names_of(actual)),
                                 join(names_of(expected))));
    }
    Judgement one = OutputJudge(checks, cell, inputs, *got, wanted).run();
    one.worst_error = std::max(one.worst_error, all.worst_error);
    one.compared += all.compared;
    all = std::move(one);
    if (all.status != CellStatus::passed) {
      if (!single) all.reason = fmt::format("output '{}': {}", wanted.name, all.reason);
      break;
    }
  }
  return all;
}

}  // namespace fleet
