#pragma once

#include "agent/system/job_log.hpp"
#include "agent/workspace/host.hpp"
#include "shared/protocol/build_failure.hpp"

namespace fleet {

/// Runs the `[build] command` for a device's arch, in the workspace at `root`. Throws BuildFailure or Stopped.
void run_build(Host& host, const Confinement& confinement, const RunSettings& settings, const Device& device,
               const fs::path& root, JobLog& log, const std::stop_token& stop);

}  // namespace fleet
