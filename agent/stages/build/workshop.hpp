#pragma once

#include <functional>

#include "agent/trial/cell.hpp"

namespace fleet {

/// Stores a file with the attempt.
using KeepArtifact = std::function<void(const std::string& name, const std::string& content)>;

/// What the stages of one attempt may ask of the agent.
struct Workshop {
  Host& host;
  /// A revision's files, built for the attempt's device and environment. Throws as Workspaces::acquire() does.
  std::function<std::shared_ptr<const Workspace>(const Revision&)> check_out;
  KeepArtifact keep;
  /// Tells that the run's own build is over.
  std::function<void()> announce_running;
  /// What `keep` and every report go through.
  const Masker& masker;
  /// Tells that the device is not needed until announce_running().
  std::function<void()> announce_building;
  /// Tells of a test's failure before its suite has ended.
  std::function<void(const std::string&)> announce_failure;
  /// Posts to a route under /agent/runs/{id}. Throws ApiError or Stopped.
  std::function<Json(const std::string& route, const Json& body)> ask;
};

}  // namespace fleet
