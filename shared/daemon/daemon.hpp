#pragma once

#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <optional>

#include "shared/base/error.hpp"
#include "shared/base/text.hpp"
#include "shared/base/version.hpp"
#include "shared/daemon/logging.hpp"

// What the coordinator's and the agent's main files share. Its headers are heavy: include it nowhere else.

namespace fleet {

/// Adds --version and the logging options, parses, and starts logging. Returns an exit code if the program has nothing
/// more to do.
inline std::optional<int> parse_daemon_arguments(CLI::App& app, int argc, char** argv) {
  std::string level = "info";
  app.set_version_flag("--version", app.get_name() + " " + version());
  app.add_option("--log-level", level)->check(CLI::IsMember({"debug", "info", "warn", "error"}))->capture_default_str();
  std::string form = "text";
  app.add_option("--log-format", form)->check(CLI::IsMember({"text", "json"}))->capture_default_str();
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  start_logging(form == "json");
  spdlog::set_level(spdlog::level::from_str(level));
  return std::nullopt;
}

/// Turns what `run` throws into a message and an exit code.
inline int run_daemon(int (*run)(int, char**), int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const Stopped&) {
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "error: " << printable(trim(error.what())) << '\n';
    return dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1;
  }
}

}  // namespace fleet
