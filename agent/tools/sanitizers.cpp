#include <fmt/core.h>

#include "agent/cell/kernel.hpp"
#include "agent/cell/trial.hpp"
#include "agent/tools/sanitizer_log.hpp"
#include "agent/tools/tools.hpp"
#include "shared/cases/case.hpp"

namespace fleet {
namespace {

/// A cell that has failed keeps its status.
void give_up(Outcome& outcome, const std::string& reason, bool machine_fault) {
  CellResult& result = outcome.result;
  if (!is_pass(result.status)) {
    result.notes.push_back(reason);
    return;
  }
  result.status = CellStatus::error;
  result.reason = reason;
  outcome.machine_fault = machine_fault;
}

void record_finding(Sanitizer sanitizer, const SanitizerLog& log, CellResult& result) {
  result.status = CellStatus::failed;
  result.reason = fmt::format("{}: {}{}{}", name_of(sanitizer), abridged(log.finding, 600),
                              result.reason.empty() ? "" : "\n", result.reason);
  Failure failure = result.failure.value_or(Failure{});
  failure.trace = abridged(log.details, 8000);
  result.failure = failure;
}

/// False once there is no point in running another.
bool run_one(const Job& job, Host& host, Sanitizer sanitizer, const fs::path& program, const KeepArtifact& keep,
             Outcome& outcome) {
  const std::string name = name_of(sanitizer);
  const Scratch scratch(job, host);
  // PyTorch's cache would make many tensors one allocation, and hide what strays between them.
  Tool tool{{"/usr/bin/env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1", program, "--tool=" + name, "--report-api-errors=no",
             "--print-limit=20", "--strip-paths=no", "--target-processes=all", "--log-file", scratch.path() / "log"},
            host.interpreter(job.op.environment).executable,
            sanitizer != Sanitizer::initcheck};
  if (sanitizer == Sanitizer::memcheck)
    tool.command.emplace_back("--padding=512");  // Allocations would otherwise touch.
  Job watched = job;
  watched.tool = &tool;
  job.log.remark("running the cases under " + name);
  const CellResult trial = run_trial(watched, frameworks_to_run(job.op).front(), {.fresh = true}).outcome.result;
  outcome.result.seconds += trial.seconds;
  const std::string text = read_file_within(scratch.path(), "log").value_or("");
  if (!text.empty()) keep(name + ".txt", text);

  const SanitizerLog log = read_sanitizer_log(text);
  if (!log.finding.empty()) {
    record_finding(sanitizer, log, outcome.result);
  } else if (trial.status == CellStatus::timed_out) {
    give_up(outcome, fmt::format("under {}, {}; a sanitizer makes a kernel many times slower", name, trial.reason),
            false);
  } else if (!log.trouble.empty()) {
    give_up(outcome, fmt::format("{} could not check it: {}", name, log.trouble), true);
  } else if (is_pass(outcome.result.status) && !is_pass(trial.status)) {
    std::tie(outcome.result.status, outcome.result.failure) = std::tie(trial.status, trial.failure);
    outcome.result.reason = fmt::format("under {}, {}", name, trial.reason);
  } else {
    outcome.result.notes.push_back(name + " found nothing");
    return true;
  }
  return false;
}

}  // namespace

void run_sanitizers(const Job& job, Host& host, const KeepArtifact& keep, Outcome& outcome) {
  const std::vector<Sanitizer>& sanitizers = job.shard.settings.sanitizers;
  if (sanitizers.empty()) return;
  const bool is_cuda =
      job.kernel ? job.kernel->source.apis().front() == Api::cuda : arch_of(job.device).vendor == Vendor::nvidia;
  if (!is_cuda) {
    outcome.result.notes.emplace_back("it was not sanitized: compute-sanitizer checks only CUDA");
    return;
  }
  const auto program = find_tool("compute-sanitizer", host.interpreter(job.op.environment).variables);
  if (!program) return give_up(outcome, "compute-sanitizer is not installed", true);
  for (const Sanitizer sanitizer : sanitizers) {
    if (!run_one(job, host, sanitizer, *program, keep, outcome)) return;
  }
}

}  // namespace fleet
