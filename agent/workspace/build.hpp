#pragma once

#include "agent/host/host.hpp"
#include "agent/link/cell_log.hpp"

namespace fleet {

/// The verdict on every cell that needed a build which did not succeed.
class BuildFailure : public std::runtime_error {
 public:
  BuildFailure(CellStatus status, const std::string& reason, std::string output)
      : std::runtime_error(reason), status_(status), output_(std::move(output)) {}

  /// `error` where the machine is at fault.
  CellStatus status() const { return status_; }
  const std::string& output() const { return output_; }
  CellResult as_result() const {
    return {.status = status(), .reason = what(), .failure = Failure{.trace = output(), .location = location}};
  }

  std::optional<Location> location;

 private:
  CellStatus status_;
  std::string output_;
};

/// Runs the `[build] command` for a device's arch in `directory`. Throws BuildFailure or Stopped.
void run_build(Host& host, const Confinement& confinement, const RunSettings& settings, const Device& device,
               const fs::path& directory, CellLog& log, const std::stop_token& stop);

}  // namespace fleet
