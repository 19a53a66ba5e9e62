#include "agent/trial/triton_checks.hpp"

#include "shared/kernels/artifact_checks.hpp"

namespace fleet {

CellResult check_triton_kernels(const Cell& cell, const Callee& op, bool after_cases) {
  const ArtifactChecks* checks = cell.artifact_checks();
  if (checks == nullptr || (op.compiled().empty() && !after_cases)) return {CellStatus::passed};
  if (op.compiled().empty())
    return {CellStatus::not_tested, "'artifact_checks' cannot be made: the op launched no Triton kernel of its own"};
  BuiltKernel built{.source = {.vendor = arch_of(cell.at.device).vendor, .checks = *checks},
                    .compiler = "Triton",
                    .functions = op.compiled()};
  if (!after_cases) built.source.checks.required_patterns.clear();
  CellResult result = check_artifact(built);
  result.kernel = {.source = count_of(built.functions.size(), "compiled kernel"),
                   .compiler = built.compiler,
                   .resources = built.resources()};
  return result;
}

}  // namespace fleet
