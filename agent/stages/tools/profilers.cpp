#include <fmt/core.h>

#include <algorithm>

#include "agent/stages/build/kernel.hpp"
#include "agent/stages/timing/exclusive_use.hpp"
#include "agent/stages/tools/tools.hpp"
#include "agent/trial/callee.hpp"
#include "shared/cases/benchmarks.hpp"

namespace fleet {
namespace {

/// As in KernelFoundry. Nothing where the device has no profiler.
std::optional<Profiler> choose(Profiler asked, const Cell& cell, bool is_opencl) {
  const Vendor vendor = arch_of(cell.at.device).vendor;
  if (vendor == Vendor::nvidia && !is_opencl && (asked == Profiler::usual || asked == Profiler::ncu))
    return Profiler::ncu;
  if (vendor != Vendor::intel || asked == Profiler::ncu) return std::nullopt;
  const Profiler usual = is_opencl ? Profiler::vtune : Profiler::unitrace;
  return asked == Profiler::usual ? usual : asked;
}

/// A report goes under `folder`. Clocks are left alone, as ever.
Strings arguments_of(Profiler profiler, const fs::path& folder) {
  if (profiler == Profiler::ncu)
    return {"--clock-control", "none", "--set", "full", "--launch-count", "20", "--target-processes", "all", "--export",
            folder / "profile"};
  if (profiler == Profiler::unitrace) return {"--device-timing", "--output", folder / "profile.txt"};
  return {"-collect", "gpu-hotspots", "-result-dir", folder / "profile", "--"};
}

bool lacks_permission(const std::string& output) {
  const std::string text = lower(output);
  return std::ranges::any_of(
      Strings{"err_nvgpuctrperm", "permission", "perf_stream_paranoid", "observation_paranoid", "ptrace_scope"},
      [&](const std::string& sign) { return text.find(sign) != std::string::npos; });
}

/// The first benchmark's, else the largest case's.
CaseInputs make_inputs(const Cell& cell) {
  const std::vector<Benchmark> benchmarks = benchmarks_of(cell.op, cell.dtype);
  const Case which = benchmarks.empty() ? generate_cases(cell.op).back() : benchmarks.front().which;
  CaseInputs inputs(cell, which);
  if (cell.op.space.make_inputs) Callee(cell, {}, false).make_inputs(inputs);
  return inputs;
}

/// Returns what the profiler printed.
std::string call_under(const Cell& cell, Host& host, const Tool& tool) {
  std::string printed;
  JobLog log([&](std::int64_t /*offset*/, const std::string& text) { printed += text; });
  const Cell watched{{cell.op, cell.settings, cell.workspace, cell.kernel}, cell.dtype, cell.at.logging_to(log)};
  try {
    const CaseInputs inputs = make_inputs(cell);
    const ExclusiveUse device(cell.at, host, cell.timeout());
    Callee(watched, {.tool = &tool}, Role::op, frameworks_to_run(cell.op).front(), true).call(inputs);
  } catch (const Stopped&) {
    throw;
  } catch (const std::runtime_error& error) {
    log.remark(error.what());
  }
  log.finish();
  cell.at.log.write(printed);
  return printed;
}

}  // namespace

std::string profile(const Cell& cell, Host& host, Profiler asked, bool is_opencl, const Profiled& work,
                    const KeepArtifact& keep) {
  const std::optional<Profiler> chosen = choose(asked, cell, is_opencl);
  if (!chosen) return fmt::format("there is no profile: the profiler '{}' does not cover this cell", name_of(asked));
  const Profiler profiler = *chosen;
  const std::string name = name_of(profiler);
  if (!cell.workspace->environment->image.empty())
    return fmt::format("there is no profile: {} does not run in an image", name);
  const Interpreter& python = cell.python();
  const auto program = find_tool(name, python.variables);
  if (!program) return fmt::format("there is no profile: {} is not installed", name);
  const Scratch scratch(cell, host);
  Strings words = arguments_of(profiler, scratch.path());
  words.insert(words.begin(), *program);
  const std::string printed = work(words);

  // unitrace puts a process's id into its file's name, and VTune makes a folder.
  const std::string file = profiler == Profiler::ncu ? "profile.ncu-rep" : name + ".tar.gz";
  if (profiler != Profiler::ncu)
    scratch.run({"/bin/sh", "-c", "set -- profile*; [ -e \"$1\" ] && tar -czf \"$0\" \"$@\"", file}, scratch.path());
  if (const auto report = read_file_within(scratch.path(), file)) {
    keep(file, *report);
    return fmt::format("{} wrote {}; 'fleetctl artifacts' fetches it", name, file);
  }
  if (lacks_permission(printed))
    return fmt::format("there is no profile: {} lacks permission to read this machine's GPU counters", name);
  const Strings lines = split(printed, '\n');
  const auto error = std::ranges::find_if(
      lines, [](const std::string& line) { return lower(line).find("error") != std::string::npos; });
  return fmt::format("there is no profile: {} wrote no report{}", name,
                     error != lines.end() ? ": " + abridged(*error, 300) : "");
}

void run_profilers(const Cell& cell, Host& host, const KeepArtifact& keep, CellResult& result) {
  const bool is_opencl = cell.kernel && cell.kernel->source.language == Language::opencl;
  const auto call = [&](const Strings& profiler) {
    return call_under(cell, host, {profiler, cell.python().executable});
  };
  for (const Profiler asked : cell.settings.profilers)
    result.notes.push_back(profile(cell, host, asked, is_opencl, call, keep));
}

}  // namespace fleet
