#include "agent/trial/user_check.hpp"

#include <fmt/core.h>

#include "shared/judge/likeness.hpp"
#include "shared/judge/spoiling.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

using CheckEnding = message::Checked::Ending;

class CheckRun : CheckedCase {
 public:
  CheckRun(Callee& reference, const CheckedCase& checked)
      : CheckedCase(checked),
        reference_(reference),
        actual_(results_in(reading.actual)),
        expected_(results_in(reading.expected)) {}

  Judgement run() {
    const message::Checked answer = ask(actual_);
    if (answer.ending == CheckEnding::accepted) return is_hostile ? Judgement{} : try_spoilt();
    const bool has_control = names_of(actual_) == names_of(expected_);
    const message::Checked control = has_control ? ask(round_expected()) : message::Checked{};
    if (control.ending == CheckEnding::mistaken) return blame_check(control, "");
    if (control.ending != CheckEnding::accepted) {
      if (is_hostile) return {};
      return blame_check(control, " on the reference's own outputs, rounded to the op's dtype; it must accept those");
    }
    if (answer.ending == CheckEnding::mistaken) return blame_check(answer, "");
    if (answer.ending == CheckEnding::raised && !has_control)
      return blame_check(answer, fmt::format("; it was given the outputs {}, and the reference's are {}",
                                             join(names_of(actual_)), join(names_of(expected_))));
    Judgement judgement = failed_with(
        {.kind = FindingKind::check, .detail = abridged(answer.message, 600), .gist = gist_of(answer.message)});
    judgement.trace = abridged(answer.trace, 8000);
    return judgement;
  }

 private:
  Tensors results_in(Tensors outputs) const {
    std::erase_if(outputs, [&](const TensorView& each) { return !is_result(checks, each.name); });
    return outputs;
  }

  message::Checked ask(const Tensors& outputs) { return reference_.check(inputs, outputs, expected_); }

  /// The best that an op could return.
  Tensors round_expected() {
    Tensors rounded;
    for (std::size_t i = 0; i < expected_.size(); ++i) {
      const TensorView& exact = expected_[i];
      const bool are_floats = is_floating(exact.dtype) && is_floating(actual_[i].dtype);
      // An op that returns too narrow a dtype is at fault itself.
      const DType dtype = promised_dtype(checks, exact.name).value_or(finest_of(actual_[i].dtype));
      convert(exact, rounded.emplace_back(room_.allocate(exact.name, are_floats ? dtype : exact.dtype, exact.shape)));
    }
    return rounded;
  }

  DType finest_of(DType returned) const {
    const bool is_narrower = is_floating(cell) && traits(returned).epsilon > traits(cell).epsilon;
    return is_narrower ? cell : returned;
  }

  Judgement try_spoilt() {
    Judgement judgement;
    for (std::size_t i = 0; i < actual_.size(); ++i) {
      const auto is_rejected = [&](const TensorView& spoilt) {
        Tensors outputs = actual_;
        outputs[i] = spoilt;
        const CheckEnding ending = ask(outputs).ending;
        return ending == CheckEnding::asserted || ending == CheckEnding::raised;
      };
      const bool is_checked = std::ranges::any_of(spoil(actual_[i], room_), is_rejected);
      if (!is_checked) judgement.vacuous_outputs.push_back(actual_[i].name);
      judgement.is_telling = judgement.is_telling || is_checked;
      judgement.compared += actual_[i].size();
    }
    return judgement;
  }

  static Judgement blame_check(const message::Checked& answer, const std::string& rest) {
    Judgement judgement = obstructed(
        fmt::format("{}: the check ended with {}{}", abridged(answer.place, 200), abridged(answer.message, 600), rest));
    judgement.trace = abridged(answer.trace, 8000);
    return judgement;
  }

  Callee& reference_;
  Tensors actual_;
  Tensors expected_;
  TensorStore room_;
};

}  // namespace

Judgement run_check(Callee& reference, const CheckedCase& checked) {
  return CheckRun(reference, checked).run();
}

}  // namespace fleet
