#include "agent/cell/explain.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/cell/trial.hpp"
#include "shared/cases/survey.hpp"
#include "shared/plan/verdict.hpp"

namespace fleet {
namespace {

constexpr Seconds kShrinkingPatience{3};
constexpr int kMostShrinkingTries = 64;
/// Each size may have to be compiled.
constexpr Seconds kSurveyPatience{30};
constexpr std::int64_t kShortSum = 8;

bool fails_in_same_way(const CellResult& one, const CellResult& other) {
  if (one.status != other.status || !one.failure || !other.failure) return false;
  return (one.failure->mismatch && other.failure->mismatch) || is_same_fault(one.reason, other.reason);
}

class Explainer {
 public:
  Explainer(const Job& job, Outcome& outcome, Case failing)
      : job_(job),
        outcome_(outcome),
        result_(outcome.result),
        failing_(std::move(failing)),
        hurried_{.run = job.shard.run, .trusted = job.shard.trusted, .settings = job.shard.settings} {
    hurried_.settings.test_timeout = std::min(job.shard.settings.test_timeout, 10 + (10 * result_.seconds));
  }

  void run() {
    Failure failure = result_.failure.value_or(Failure{});
    // Each try of a hang would cost a timeout.
    const bool may_try = result_.status == CellStatus::failed && frameworks_to_run(job_.op).size() == 1;
    failure.smallest_case = (may_try ? find_smallest() : failing_).id();
    failure.condition = find_condition(outcome_.tried_cases);
    const std::string advice = !may_try ? "" : failure.mismatch ? name_precision(*failure.mismatch) : advise_on_dims();
    if (!advice.empty()) result_.reason += "\n" + advice;
    result_.failure = failure;
    unread_.finish();
  }

 private:
  /// Of the whole cell, without a case.
  CellResult probe(const OpSpec& op, const std::optional<Case>& which, Purpose purpose = Purpose::verdict) {
    Job job{hurried_,   op,      job_.dtype, job_.device,  job_.workspace, job_.runners,
            job_.share, unread_, job_.stop,  job_.company, nullptr,        job_.kernel};
    job.only_case = which;
    job.purpose = purpose;
    return run_trial(job, frameworks_to_run(op).front(), {}).outcome.result;
  }

  Case find_smallest() {
    const Clock::time_point start = Clock::now();
    int tries = kMostShrinkingTries;
    return shrink(job_.op, failing_, [&](const Case& which) -> std::optional<bool> {
      if (tries-- <= 0 || since(start) > kShrinkingPatience) return std::nullopt;
      const CellResult tried = probe(job_.op, which);
      const bool is_alike = tried.refused_cases == 0 && fails_in_same_way(result_, tried);
      if (is_alike || is_pass(tried.status)) outcome_.tried_cases.push_back({which, is_alike});
      return is_alike;
    });
  }

  std::string name_precision(const Mismatch& mismatch) {
    const bool is_half = is_floating(job_.dtype) && traits(job_.dtype).bytes <= 2;
    const Precision suspected = is_half ? Precision::half_accumulation : Precision::tf32;
    // TF32 is so much coarser than float32 that it spoils most elements.
    const bool may_be_tf32 = job_.dtype == DType::float32 && 4 * mismatch.wrong_elements >= mismatch.elements;
    if ((!is_half && !may_be_tf32) || std::ranges::count(job_.op.checks.precision, suspected) > 0) return {};
    OpSpec allowed = job_.op;
    allowed.checks.precision.push_back(suspected);
    // A fault that comes and goes would pass too.
    if (!is_pass(probe(allowed, failing_).status) || is_pass(probe(job_.op, failing_).status) ||
        (is_half && errs_in_short_sums()) || !is_pass(probe(allowed, std::nullopt).status))
      return {};
    return fmt::format("its errors are those of {}; if that is meant, write precision = \"{}\"",
                       is_half ? "a half-precision accumulator" : "TF32", name_of(suspected));
  }

  /// An accumulator does not, whereas a wrong scale or count does.
  bool errs_in_short_sums() {
    OpSpec op = job_.op;
    for (InputSpec& input : op.inputs) {
      for (std::string& extent : input.shape) {
        if (parse_integer(extent) > kShortSum) extent = std::to_string(kShortSum);
      }
    }
    DimValues dims = failing_.dims;
    for (const DimSpec& dim : op.dims) dims[dim.name] = std::min(dims[dim.name], std::max(kShortSum, dim.multiple_of));
    try {
      const CellResult tried = probe(op, make_case(op, failing_.seed, dims));
      return tried.failure && tried.failure->mismatch;
    } catch (const InputError&) {
      return false;
    }
  }

  std::string advise_on_dims() {
    const Case plain{failing_.seed, failing_.dims};
    if (!outcome_.interruption || std::ranges::none_of(job_.op.dims, is_range) || !are_usual(job_.op, plain.dims) ||
        probe(job_.op, plain, Purpose::survey).refused_cases == 0)
      return {};
    const Clock::time_point start = Clock::now();
    const std::string line = suggest_dims(job_.op, plain, [&](const Case& which) -> std::optional<bool> {
      if (since(start) > kSurveyPatience) return std::nullopt;
      const CellResult tried = probe(job_.op, which, Purpose::survey);
      return tried.refused_cases > 0 || (tried.failure && !tried.failure->mismatch);
    });
    if (line.empty()) return {};
    return fmt::format("the generator chose {}; if the op is not meant for such sizes, write {}",
                       format_dims(plain.dims), line);
  }

  const Job& job_;
  Outcome& outcome_;
  CellResult& result_;
  Case failing_;
  Shard hurried_;
  CellLog unread_{[](std::int64_t /*offset*/, const std::string& /*text*/) {}};
};

}  // namespace

void explain_failure(const Job& job, Outcome& outcome) {
  CellResult& result = outcome.result;
  const auto first = std::ranges::find(outcome.tried_cases, true, &TriedCase::failed);
  if (!is_failure(result.status) || !result.failure || first == outcome.tried_cases.end() || job.only_case) return;
  const Clock::time_point start = Clock::now();
  Explainer(job, outcome, first->which).run();
  result.seconds += since(start).count();
}

}  // namespace fleet
