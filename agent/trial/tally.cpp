#include "agent/trial/tally.hpp"

#include <fmt/core.h>

#include <cmath>

#include "shared/judge/tolerance.hpp"

namespace fleet {
namespace {

std::string name_what_is_refused(const Case& which) {
  return which.layout != Layout::contiguous ? name_of(which.layout) + " inputs" : format_dims(which.dims);
}

}  // namespace

void Tally::add(const CaseInputs& inputs, const Judgement& judgement) {
  const Case& which = inputs.which();
  CellResult& result = outcome_.result;
  const bool is_new = counted_.insert(which.id()).second;
  if (!is_new && judgement.status == CellStatus::passed) return;
  result.cases += is_new ? 1 : 0;
  outcome_.tried_cases.push_back({which, judgement.status == CellStatus::failed});
  compared_ += judgement.compared;
  // An error is compared with the base's, and only the cases that every run has can tell of that.
  const bool is_plain = errand_.only_case || (which.layout == Layout::contiguous && !is_hostile(cell_.op, which));
  if (is_plain || judgement.status != CellStatus::passed) worst_error_ = std::max(worst_error_, judgement.worst_error);
  const bool has_error = compared_ > 0 && !cell_.op.checks.check && !cell_.op.checks.random;
  result.worst_error = has_error && std::isfinite(worst_error_) ? std::optional(worst_error_) : std::nullopt;
  is_telling_ = is_telling_ || (judgement.is_telling && (is_plain || errand_.first_case > 0));
  plain_cases_ += is_plain ? 1 : 0;
  for (const auto& output : is_plain ? judgement.vacuous_outputs : Strings{}) ++vacuous_[output];
  if (judgement.status == CellStatus::passed) return;
  const std::string reason = describe(judgement);
  cell_.at.log.remark(fmt::format("case {}: {}", which.id(), reason));
  for (const Finding& finding : judgement.findings) result.findings.emplace_back(finding).case_id = which.id();
  result.failed_cases += judgement.status == CellStatus::failed ? 1 : 0;
  if (result.status != CellStatus::queued) return;
  std::tie(result.status, result.reason) = std::tie(judgement.status, reason);
  result.failure = {.case_id = which.id(),
                    .inputs = inputs.describe(),
                    .mismatch = judgement.mismatch,
                    .trace = judgement.trace,
                    .is_lasting = judgement.status == CellStatus::failed};
}

void Tally::add_fault(const Case& which, bool has_failed) {
  outcome_.result.cases += has_counted(which) ? 0 : 1;
  if (!has_failed) return;
  ++outcome_.result.failed_cases;
  outcome_.tried_cases.push_back({which, true});
}

void Tally::add_refusal(const Case& which, const std::string& raised) {
  if (!counted_.insert(which.id()).second) return;
  cell_.at.log.remark(fmt::format("case {} is refused: {}", which.id(), raised));
  if (outcome_.result.refused_cases++ == 0) first_refusal_ = raised;
  append_unique(refused_, name_what_is_refused(which));
}

std::string Tally::finish() {
  Strings& notes = outcome_.result.notes;
  if (!refused_.empty()) {
    notes.push_back(fmt::format("it refused {} ({}); the first with {}",
                                count_of(static_cast<std::size_t>(outcome_.result.refused_cases), "case"),
                                abridged(join(refused_, "; "), 200), abridged(first_refusal_, 200)));
  }
  const Checks& checks = cell_.op.checks;
  for (const auto& [output, count] : vacuous_) {
    if (checks.check && is_result(checks, output)) {
      if (count == plain_cases_ && is_telling_) notes.push_back("the check accepts any values for '" + output + "'");
      continue;
    }
    // Under `auto`, that is a sum that happened to cancel.
    const bool is_given = !is_automatic(checks, cell_.dtype, cell_.dtype) || !checks.outputs.empty();
    if (is_given || count == plain_cases_)
      notes.push_back(fmt::format("the tolerance is vacuous in {} of {}: zeros would pass for '{}'", count,
                                  count_of(static_cast<std::size_t>(plain_cases_), "case"), output));
  }
  if (compared_ == 0 && !checks.subset.empty())
    return "the blocks of 'subset' wrote no element of an output that could be compared; atomics, and what later steps "
           "make of their results, are not judged";
  if (compared_ == 0) return "no case had an output element to compare";
  if (is_telling_) return "";
  return checks.check && !checks.random
             ? "the check cannot fail: it accepted zeros and other wrong values in every case. It must raise to fail"
             : "the tolerance is vacuous: zeros would pass every case";
}

}  // namespace fleet
