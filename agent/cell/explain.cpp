#include "agent/cell/explain.hpp"

#include <algorithm>

#include "agent/cell/trial.hpp"
#include "shared/plan/verdict.hpp"

namespace fleet {
namespace {

constexpr Seconds kPatience{3};
constexpr int kMostTries = 64;

bool fails_in_same_way(const CellResult& one, const CellResult& other) {
  if (one.status != other.status || !one.failure || !other.failure) return false;
  return (one.failure->mismatch && other.failure->mismatch) || is_same_fault(one.reason, other.reason);
}

}  // namespace

void explain_failure(const Job& job, Outcome& outcome) {
  CellResult& result = outcome.result;
  std::vector<TriedCase>& tried_cases = outcome.tried_cases;
  const auto first = std::ranges::find(tried_cases, true, &TriedCase::failed);
  if (!is_failure(result.status) || !result.failure || first == tried_cases.end() || job.only_case) return;
  const Case failing = first->which;
  const std::vector<Framework> frameworks = frameworks_to_run(job.op);
  const Clock::time_point start = Clock::now();
  // Each try of a hang would cost a timeout.
  int tries = result.status == CellStatus::failed && frameworks.size() == 1 ? kMostTries : 0;
  CellLog unread([](std::int64_t /*offset*/, const std::string& /*text*/) {});
  Shard hurried{.run = job.shard.run, .settings = job.shard.settings};
  hurried.trusted = job.shard.trusted;
  hurried.settings.test_timeout = std::min(job.shard.settings.test_timeout, 10 + result.seconds);
  Job probe{hurried,   job.op, job.dtype, job.device,  job.workspace, job.runners,
            job.share, unread, job.stop,  job.company, nullptr,       job.kernel};
  const Case smallest = shrink(job.op, failing, [&](const Case& which) -> std::optional<bool> {
    if (tries-- <= 0 || since(start) > kPatience) return std::nullopt;
    probe.only_case = which;
    const Outcome tried = run_trial(probe, frameworks.front(), {}).outcome;
    const bool is_alike = tried.result.refused_cases == 0 && fails_in_same_way(result, tried.result);
    if (is_alike || is_pass(tried.result.status)) tried_cases.push_back({which, is_alike});
    return is_alike;
  });
  unread.finish();
  Failure failure = result.failure.value_or(Failure{});
  failure.smallest_case = smallest.id();
  failure.condition = find_condition(tried_cases);
  result.failure = failure;
  result.seconds += since(start).count();
}

}  // namespace fleet
