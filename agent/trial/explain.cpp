#include "agent/trial/explain.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/trial/reproduce.hpp"
#include "agent/trial/trial.hpp"
#include "shared/base/digest.hpp"
#include "shared/cases/survey.hpp"
#include "shared/plan/verdict.hpp"

namespace fleet {
namespace {

constexpr Seconds kShrinkingPatience{3};
constexpr int kMostShrinkingTries = 64;
/// Each size may have to be compiled.
constexpr Seconds kSurveyPatience{30};
constexpr std::int64_t kShortSum = 8;
/// In tolerances of float32. TF32 has only 13 bits fewer.
constexpr double kMostOfTf32 = 1e5;

/// In another case, so its shapes and messages may differ.
bool fails_in_same_way(const CellResult& one, const CellResult& other) {
  if (one.status != other.status || one.findings.empty() || other.findings.empty()) return false;
  if (one.failure && other.failure && one.failure->mismatch && other.failure->mismatch) return true;
  const Finding& ours = one.findings.front();
  const Finding& theirs = other.findings.front();
  return ours.kind == theirs.kind && (ours.kind != FindingKind::exception || ours.cause == theirs.cause);
}

class Explainer {
 public:
  Explainer(const Cell& cell, Outcome& outcome, Case failing)
      : cell_(cell), outcome_(outcome), result_(outcome.result), failing_(std::move(failing)), hurried_(cell.settings) {
    hurried_.test_timeout = std::min(hurried_.test_timeout, 10 + (10 * result_.seconds));
  }

  void run() {
    Failure failure = result_.failure.value_or(Failure{});
    failure.smallest_case = failing_.id();
    // Each try of a hang would cost a timeout, and a task's are dear too.
    const bool may_try = result_.status == CellStatus::failed &&
                         !(cell_.op.space.is_task && find_condition(outcome_.tried_cases).empty());
    if (may_try) fails_in(company_, failing_) ? examine(failure) : seek_lead_in(failure);
    result_.failure = failure;
    unread_.finish();
  }

 private:
  Cell hurried(const OpSpec& op) {
    return {{op, hurried_, cell_.workspace, cell_.kernel}, cell_.dtype, cell_.at.logging_to(unread_)};
  }

  /// Of the whole cell, without a case.
  CellResult probe(const OpSpec& op, const std::optional<Case>& which, Purpose purpose = Purpose::verdict) {
    const Errand errand{.purpose = purpose, .only_case = which, .casting = {company_}};
    return run_trial(hurried(op), errand, frameworks_to_run(op).front(), {}).outcome.result;
  }

  /// A company's first case is alone in its process, as it is for `repro`.
  bool fails_in(const std::string& company, const Case& which) {
    const Errand errand{.only_case = which, .casting = {company}};
    return std::ranges::any_of(frameworks_to_run(cell_.op), [&](Framework framework) {
      return fails_in_same_way(result_, run_trial(hurried(cell_.op), errand, framework, {}).outcome.result);
    });
  }

  /// For a case that fails alone. The tries share a process, so what they suggest is checked before it is told.
  void examine(Failure& failure) {
    const bool has_one_framework = frameworks_to_run(cell_.op).size() == 1;
    const Case smallest = has_one_framework && !cell_.op.space.is_task ? find_smallest() : failing_;
    if (smallest == failing_ || fails_in(random_hex(8), smallest)) {
      failure.smallest_case = smallest.id();
      const std::string condition = find_condition(outcome_.tried_cases);
      // The other cases may have passed only since they were not the first.
      if (!condition.empty() && fails_in(company_, failing_)) failure.condition = condition;
    }
    if (!has_one_framework) return;
    const std::string advice = failure.mismatch ? name_precision(*failure.mismatch) : advise_on_dims();
    if (!advice.empty()) result_.reason += "\n" + advice;
  }

  /// For a case that does not, whose sizes therefore say nothing. It is tried as `repro` will try it.
  void seek_lead_in(Failure& failure) {
    const Errand errand{.purpose = Purpose::reproduction, .only_case = failing_, .casting = {random_hex(8)}};
    const Reproduction found = reproduce(hurried(cell_.op), errand);
    const CellResult& again = found.outcome.result;
    // A race, too, may happen to show only then, but hardly at the first call.
    if (found.lead_in != LeadIn::none && fails_in_same_way(result_, again) && !again.findings.front().is_of_repeat)
      failure.condition = "only " + describe(found.lead_in);
    if (is_pass(again.status))
      result_.notes.emplace_back("its failing case passed when it was tried again, alone and after the earlier ones");
  }

  Case find_smallest() {
    const Clock::time_point start = Clock::now();
    int tries = kMostShrinkingTries;
    return shrink(cell_.op.space, failing_, [&](const Case& which) -> std::optional<bool> {
      if (tries-- <= 0 || since(start) > kShrinkingPatience) return std::nullopt;
      const CellResult tried = probe(cell_.op, which);
      const bool is_alike = tried.refused_cases == 0 && fails_in_same_way(result_, tried);
      if (is_alike || is_pass(tried.status)) outcome_.tried_cases.push_back({which, is_alike});
      return is_alike;
    });
  }

  std::string name_precision(const Mismatch& mismatch) {
    const bool is_half = is_floating(cell_.dtype) && traits(cell_.dtype).bytes <= 2;
    const Precision suspected = is_half ? Precision::half_accumulation : Precision::tf32;
    // TF32 is so much coarser than float32 that it spoils most elements.
    const bool may_be_tf32 = cell_.dtype == DType::float32 && 4 * mismatch.wrong_elements >= mismatch.elements &&
                             result_.worst_error.value_or(0) < kMostOfTf32;
    if ((!is_half && !may_be_tf32) || std::ranges::count(cell_.op.checks.precision, suspected) > 0) return {};
    OpSpec allowed = cell_.op;
    allowed.checks.precision.push_back(suspected);
    // A fault that comes and goes would pass too.
    if (!is_pass(probe(allowed, failing_).status) || is_pass(probe(cell_.op, failing_).status) ||
        (is_half && errs_in_short_sums()) || !is_pass(probe(allowed, std::nullopt).status))
      return {};
    return fmt::format("its errors are those of {}; if that is meant, write precision = \"{}\"",
                       is_half ? "a half-precision accumulator" : "TF32", name_of(suspected));
  }

  /// An accumulator does not, whereas a wrong scale or count does.
  bool errs_in_short_sums() {
    OpSpec op = cell_.op;
    for (InputSpec& input : op.space.inputs) {
      for (std::string& extent : input.shape) {
        if (parse_integer(extent) > kShortSum) extent = std::to_string(kShortSum);
      }
    }
    DimValues dims = failing_.dims;
    for (const DimSpec& dim : op.space.dims)
      dims[dim.name] = std::min(dims[dim.name], std::max(kShortSum, dim.multiple_of));
    try {
      const CellResult tried = probe(op, make_case(op.space, failing_.seed, dims));
      return tried.failure && tried.failure->mismatch;
    } catch (const InputError&) {
      return false;
    }
  }

  std::string advise_on_dims() {
    const Case plain{failing_.seed, failing_.dims};
    if (!outcome_.interruption || std::ranges::none_of(cell_.op.space.dims, is_range) ||
        !are_usual(cell_.op.space, plain.dims) || probe(cell_.op, plain, Purpose::survey).refused_cases == 0)
      return {};
    const Clock::time_point start = Clock::now();
    const std::string line = suggest_dims(cell_.op.space, plain, [&](const Case& which) -> std::optional<bool> {
      if (since(start) > kSurveyPatience) return std::nullopt;
      const CellResult tried = probe(cell_.op, which, Purpose::survey);
      return tried.refused_cases > 0 || (tried.failure && !tried.failure->mismatch);
    });
    if (line.empty()) return {};
    return fmt::format("the generator chose {}; if the op is not meant for such sizes, write {}",
                       format_dims(plain.dims), line);
  }

  const Cell& cell_;
  Outcome& outcome_;
  CellResult& result_;
  Case failing_;
  RunSettings hurried_;
  /// The tries neither meet what cells have left in a process, nor leave anything for later ones.
  std::string company_ = random_hex(8);
  JobLog unread_{[](std::int64_t /*offset*/, const std::string& /*text*/) {}};
};

}  // namespace

void explain_failure(const Cell& cell, Outcome& outcome) {
  CellResult& result = outcome.result;
  const auto first = std::ranges::find(outcome.tried_cases, true, &TriedCase::failed);
  if (!is_failure(result.status) || !result.failure || first == outcome.tried_cases.end()) return;
  const Clock::time_point start = Clock::now();
  Explainer(cell, outcome, first->which).run();
  result.seconds += since(start).count();
}

}  // namespace fleet
