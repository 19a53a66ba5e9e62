#pragma once

#include <functional>

#include "agent/stages/build/workshop.hpp"
#include "agent/trial/errand.hpp"
#include "agent/trial/outcome.hpp"

namespace fleet {

/// Runs the cell's cases under each sanitizer that the run asks for. A finding fails a cell that passed, and explains
/// one that had failed. A sanitizer that cannot run makes a pass an error. Throws Stopped.
void run_sanitizers(const Cell& cell, const Errand& errand, Host& host, const KeepArtifact& keep, Outcome& outcome);

/// Gives the words to put before one command.
using SanitizerWords = std::function<Strings()>;
/// Does the work behind those words.
using Sanitized = std::function<CellResult(Sanitizer, const SanitizerWords&)>;
/// The same for any work, with further `options` for compute-sanitizer.
void sanitize(const Cell& cell, Host& host, const Strings& options, const Sanitized& work, const KeepArtifact& keep,
              Outcome& outcome);

/// Does the work behind a profiler's words, and returns what was printed.
using Profiled = std::function<std::string(const Strings& profiler)>;
/// Returns what is to be said of it.
std::string profile(const Cell& cell, Host& host, Profiler asked, bool is_opencl, const Profiled& work,
                    const KeepArtifact& keep);

/// Runs one call under each profiler that the run asks for, with the device to itself. What goes wrong is only noted.
void run_profilers(const Cell& cell, Host& host, const KeepArtifact& keep, CellResult& result);

}  // namespace fleet
