#pragma once

#include "shared/protocol/runs.hpp"

namespace fleet {

/// One fault at one line, in plain text, for all the cells that show it.
struct Annotation {
  /// From the top of the repository.
  Location location;
  /// Whether it blocks the run.
  bool is_error = true;
  /// "failed", "regressed", "flaky", "incomplete" or "config".
  std::string rule;
  std::string title;
  std::string message;
};

/// For each cell or test that failed, is flaky or has no answer. Those that block come first.
std::vector<Annotation> annotate(const RunReport& run);

Annotation annotate_config_error(const Location& location, const std::string& message);
/// For a ConfigError of which only the message was stored. Any other message is put at the first line.
Location locate_stored_error(const std::string& config_path, const std::string& message);

}  // namespace fleet
