#include "shared/kernels/artifact_checks.hpp"

#include <fmt/core.h>

namespace fleet {
namespace {

struct CheckOutcome {
  Findings violations;
  Strings unknowns;
};

void check_limit(const char* key, const char* what, std::optional<std::int64_t> limit,
                 std::optional<std::int64_t> count, const BuiltKernel& built, CheckOutcome& outcome) {
  if (!limit) return;
  if (!count)
    append_unique(outcome.unknowns, fmt::format("{} cannot be checked: {} does not report it", key, built.compiler));
  if (count && *count > *limit)
    outcome.violations.push_back({FindingKind::artifact_check, "", key,
                                  fmt::format("{} {}, over {} = {}", *count, what, key, *limit),
                                  static_cast<std::size_t>(*count)});
}

void check_patterns(const BuiltKernel& built, CheckOutcome& outcome) {
  const ArtifactChecks& checks = built.source.checks;
  std::string assembly;
  for (const CompiledFunction& function : built.functions) {
    if (!function.assembly) {
      if (checks.required_patterns.size() + checks.forbidden_patterns.size() > 0)
        outcome.unknowns.push_back(fmt::format("patterns cannot be checked: {} gives no assembly", built.compiler));
      return;
    }
    assembly += *function.assembly + '\n';
  }
  for (const auto& pattern : checks.required_patterns) {
    if (assembly.find(pattern) == std::string::npos)
      outcome.violations.push_back({FindingKind::artifact_check, pattern, "required_patterns",
                                    fmt::format("the required pattern '{}' is missing", pattern)});
  }
  for (const auto& pattern : checks.forbidden_patterns) {
    if (assembly.find(pattern) != std::string::npos)
      outcome.violations.push_back({FindingKind::artifact_check, pattern, "forbidden_patterns",
                                    fmt::format("the forbidden pattern '{}' is there", pattern)});
  }
}

}  // namespace

CellResult check_artifact(const BuiltKernel& built) {
  const ArtifactChecks& checks = built.source.checks;
  CheckOutcome outcome;
  for (const CompiledFunction& function : built.functions) {
    const std::size_t before = outcome.violations.size();
    const Resources& counts = function.resources;
    check_limit("max_registers", "registers", checks.max_registers, counts.registers, built, outcome);
    check_limit("max_spills", built.source.vendor == Vendor::nvidia ? "bytes of spills" : "spills", checks.max_spills,
                counts.spills, built, outcome);
    check_limit("max_local_memory", "bytes of local memory", checks.max_local_memory, counts.local_memory, built,
                outcome);
    for (std::size_t i = before; built.functions.size() > 1 && i < outcome.violations.size(); ++i) {
      outcome.violations[i].output = function.symbol;
      outcome.violations[i].detail += " in " + function.symbol;
    }
  }
  check_patterns(built, outcome);
  if (outcome.violations.empty())
    return {outcome.unknowns.empty() ? CellStatus::passed : CellStatus::not_tested, join(outcome.unknowns, "\n")};
  Strings reasons;
  for (const Finding& violation : outcome.violations) append_unique(reasons, describe(violation));
  return {.status = CellStatus::failed, .reason = join(reasons, "\n"), .findings = outcome.violations};
}

}  // namespace fleet
