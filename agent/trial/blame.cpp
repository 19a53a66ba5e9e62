#include "agent/trial/blame.hpp"

#include <fmt/core.h>

#include "shared/judge/likeness.hpp"

namespace fleet {
namespace {

constexpr std::array kCulprits{
    "the op", "the op", "the reference", "make_inputs", "run again to find the tolerance, the reference", "the check"};

/// Nothing where the code is not at fault.
std::optional<FindingKind> finding_for(RunnerFault::Kind kind) {
  switch (kind) {
    case RunnerFault::Kind::code: return FindingKind::exception;
    case RunnerFault::Kind::crash: return FindingKind::crash;
    case RunnerFault::Kind::out_of_memory: return FindingKind::out_of_memory;
    case RunnerFault::Kind::timeout: return FindingKind::timeout;
    default: return std::nullopt;
  }
}

}  // namespace

Outcome outcome_of_fault(const Cell& cell, const RunnerFault& fault, Culprit culprit) {
  CellResult result{.status = CellStatus::error, .reason = fault.what(), .failure = Failure{.trace = fault.trace()}};
  const std::optional<FindingKind> kind = finding_for(fault.kind());
  if (fault.kind() == RunnerFault::Kind::needs_gpu) result.status = CellStatus::not_tested;
  if (!kind) {
    // A base may need a package that the change has done away with, and that no machine has any more.
    const bool lacks_package = fault.kind() == RunnerFault::Kind::missing_package && culprit != Culprit::stand_in;
    return {result, fault.kind() == RunnerFault::Kind::machine || lacks_package};
  }

  const bool is_late = kind == FindingKind::timeout;
  const std::string deed =
      is_late ? fmt::format("took longer than test_timeout = {:g} s", cell.settings.test_timeout) : fault.what();
  const Finding finding{.kind = *kind,
                        .cause = fault.exception,
                        .detail = fmt::format("{} {}", kCulprits.at(static_cast<std::size_t>(culprit)), deed),
                        .gist = is_late ? Gist{} : gist_of(deed + ' ' + fault.statement)};
  result.reason = describe(finding);
  if (is_under_test(culprit)) {
    result.status = is_late ? CellStatus::timed_out : CellStatus::failed;
    result.findings = {finding};
  }
  return {result};
}

}  // namespace fleet
