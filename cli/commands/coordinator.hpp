#pragma once

#include <memory>

#include "cli/commands/commands.hpp"
#include "cli/local/local_fleet.hpp"

namespace fleet {

/// Whether a command is meant for the coordinator that FLEET_URL names, rather than for this machine's own runs.
bool is_remote(const CoordinatorChoice& choice);

/// The one that was named, or else that of the config.
std::string project_of(const NamedProject& args);

/// "&op=softmax", for each flag that was given. Throws InputError for one that was given twice.
std::string query_of(const std::vector<std::pair<std::string, Strings>>& flags);

/// The coordinator that a command talks to: the one at FLEET_URL, or one started for the command.
class Coordinator {
 public:
  enum class Kind : std::uint8_t { remote, local, local_with_agent };

  /// A local one starts meanwhile; the first call waits for it.
  Coordinator(Kind kind, const Console& console, int port = 0, const Config* expected = nullptr);
  /// For reading or cancelling runs.
  Coordinator(const CoordinatorChoice& choice, const Console& console)
      : Coordinator(is_remote(choice) ? Kind::remote : Kind::local, console) {}

  /// For starting runs, wherever that is.
  static Kind able_to_run(const CoordinatorChoice& choice) {
    return is_remote(choice) ? Kind::remote : Kind::local_with_agent;
  }

  /// Of the one that answered last.
  std::string url() const { return endpoint_.urls().at(*endpoint_.current); }
  /// Ctrl-C cuts its calls short.
  ApiClient& api();
  /// For calls that must be seen through, and for calls after Ctrl-C.
  ApiClient steadfast_api();
  /// Where a new run is to go.
  Placement placement(const std::string& pool, const std::string& priority) const;
  /// `run`, else the latest.
  std::int64_t chosen_run(std::optional<std::int64_t> run);
  /// Throws if a local program has ended.
  void check_alive();

 private:
  std::stop_token stop_;
  std::unique_ptr<LocalFleet> local_;
  Endpoint endpoint_;
  std::unique_ptr<ApiClient> api_;
};

/// The agents at FLEET_URL, of one pool if `pool` is not empty. Without a coordinator, this machine.
std::vector<AgentStatus> find_agents(const CoordinatorChoice& choice, const std::string& pool, const Console& console);

}  // namespace fleet
