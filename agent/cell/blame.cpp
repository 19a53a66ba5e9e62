#include "agent/cell/blame.hpp"

#include <fmt/core.h>

namespace fleet {

Outcome outcome_of_fault(const Job& job, const RunnerFault& fault, std::string_view culprit, bool by_op) {
  using Kind = RunnerFault::Kind;
  CellResult result{.status = by_op ? CellStatus::failed : CellStatus::error,
                    .reason = fmt::format("{} {}", culprit, fault.what()),
                    .failure = Failure{.trace = fault.trace()}};
  if (fault.kind() == Kind::timeout) {
    result.reason = fmt::format("{} took longer than test_timeout = {:g} s", culprit, job.shard.settings.test_timeout);
    if (by_op) result.status = CellStatus::timed_out;
  } else if (fault.kind() != Kind::code && fault.kind() != Kind::crash && fault.kind() != Kind::out_of_memory) {
    result.reason = fault.what();
    result.status = CellStatus::error;
  }
  // A base may need a package that the change has done away with, and that no machine has any more.
  const bool is_stand_in = by_op && job.stand_in != nullptr;
  return {result, fault.kind() == Kind::machine || (fault.kind() == Kind::missing_package && !is_stand_in)};
}

}  // namespace fleet
