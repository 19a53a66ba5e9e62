#include <fmt/core.h>

#include "agent/stages/build/kernel.hpp"
#include "agent/stages/tools/sanitizer_log.hpp"
#include "agent/stages/tools/tools.hpp"
#include "agent/trial/trial.hpp"
#include "shared/cases/case.hpp"
#include "shared/judge/likeness.hpp"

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
  const Finding& finding = result.findings.emplace_back(Finding{.kind = FindingKind::sanitizer,
                                                                .cause = name_of(sanitizer),
                                                                .detail = abridged(log.finding, 600),
                                                                .gist = {gist_of("", log.finding).text}});
  result.reason = describe(finding) + (result.reason.empty() ? "" : "\n") + result.reason;
  Failure failure = result.failure.value_or(Failure{});
  failure.trace = abridged(log.details, 8000);
  result.failure = failure;
}

/// Any launcher takes the network away, so this one does nothing else.
bool fails_without_tool(Sanitizer sanitizer, const Sanitized& work, CellResult& result) {
  const CellResult control = work(sanitizer, [] { return Strings{"/usr/bin/env"}; });
  result.seconds += control.seconds;
  return !is_pass(control.status);
}

/// False once there is no point in running another.
bool run_one(const Cell& cell, Host& host, Sanitizer sanitizer, const Strings& program, const Sanitized& work,
             const KeepArtifact& keep, Outcome& outcome) {
  const std::string name = name_of(sanitizer);
  const Scratch scratch(cell, host);
  Strings logs;
  const auto words = [&] {
    logs.push_back(fmt::format("log-{}", logs.size()));
    // PyTorch's cache would make many tensors one allocation, and hide what strays between them.
    Strings command{"/usr/bin/env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1"};
    command.insert(command.end(), program.begin(), program.end());
    command.insert(command.end(), {"--tool=" + name, "--report-api-errors=no", "--print-limit=20", "--strip-paths=no",
                                   "--target-processes=all", "--log-file", scratch.path() / logs.back()});
    if (sanitizer == Sanitizer::memcheck) command.emplace_back("--padding=512");  // Allocations would otherwise touch.
    return command;
  };
  cell.at.log.remark("running the cases under " + name);
  const CellResult trial = work(sanitizer, words);
  outcome.result.seconds += trial.seconds;
  std::string text;
  SanitizerLog log;
  bool saw_cuda = false;
  for (const auto& file : logs) {
    const std::string own = read_file_within(scratch.path(), file).value_or("");
    text += own;
    const SanitizerLog read = read_sanitizer_log(own);
    saw_cuda = saw_cuda || !read.saw_no_cuda;
    if (log.finding.empty() && (log.trouble.empty() || !read.finding.empty())) log = read;
  }
  if (!text.empty()) keep(name + ".txt", text);

  if (!log.finding.empty()) {
    record_finding(sanitizer, log, outcome.result);
  } else if (trial.status == CellStatus::timed_out) {
    give_up(outcome, fmt::format("under {}, {}; a sanitizer makes a kernel many times slower", name, trial.reason),
            false);
  } else if (!log.trouble.empty()) {
    give_up(outcome, fmt::format("{} could not check it: {}", name, log.trouble), true);
  } else if (is_pass(outcome.result.status) && !is_pass(trial.status)) {
    const std::string reason = fmt::format("under {}, {}", name, trial.reason);
    if (is_failure(trial.status) && fails_without_tool(sanitizer, work, outcome.result)) {
      give_up(
          outcome,
          reason + "; it fails without the tool too, so it is flaky or needs the network, which a sanitized run lacks",
          false);
      return false;
    }
    std::tie(outcome.result.status, outcome.result.failure, outcome.result.findings) =
        std::tie(trial.status, trial.failure, trial.findings);
    outcome.result.reason = reason;
  } else {
    outcome.result.notes.push_back(name + (saw_cuda ? " found nothing" : " saw no use of CUDA"));
    return true;
  }
  return false;
}

}  // namespace

void run_sanitizers(const Cell& cell, const Errand& errand, Host& host, const KeepArtifact& keep, Outcome& outcome) {
  const auto work = [&](Sanitizer sanitizer, const SanitizerWords& words) {
    Tool tool{words(), cell.python().executable, sanitizer != Sanitizer::initcheck};
    Errand own = errand;
    own.casting.tool = &tool;
    return run_trial(cell, own, frameworks_to_run(cell.op).front(), {.fresh = true}).outcome.result;
  };
  sanitize(cell, host, {}, work, keep, outcome);
}

void sanitize(const Cell& cell, Host& host, const Strings& options, const Sanitized& work, const KeepArtifact& keep,
              Outcome& outcome) {
  const std::vector<Sanitizer>& sanitizers = cell.settings.sanitizers;
  if (sanitizers.empty()) return;
  const bool is_cuda =
      cell.kernel ? cell.kernel->source.apis().front() == Api::cuda : arch_of(cell.at.device).vendor == Vendor::nvidia;
  if (!is_cuda) {
    outcome.result.notes.emplace_back("it was not sanitized: compute-sanitizer checks only CUDA");
    return;
  }
  if (!cell.workspace->environment->image.empty())
    return give_up(outcome, "compute-sanitizer does not run in an image", false);
  const auto program = find_tool("compute-sanitizer", cell.python().variables);
  if (!program) return give_up(outcome, "compute-sanitizer is not installed", true);
  Strings command{*program};
  command.insert(command.end(), options.begin(), options.end());
  for (const Sanitizer sanitizer : sanitizers) {
    if (!run_one(cell, host, sanitizer, command, work, keep, outcome)) return;
  }
}

}  // namespace fleet
