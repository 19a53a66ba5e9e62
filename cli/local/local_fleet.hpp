#pragma once

#include <list>

#include "shared/base/files.hpp"
#include "shared/base/process.hpp"
#include "shared/config/config.hpp"
#include "shared/http/client.hpp"
#include "shared/protocol/agent.hpp"

namespace fleet {

/// A coordinator on loopback, over the private Postgres in FLEET_HOME, and if asked for, an agent in a pool of its
/// own. Both end with this object, or with the thread that made it.
class LocalFleet {
 public:
  /// Does not wait for them. Port 0 picks a free one. The agent gets ready for the `expected` config, if there is one.
  LocalFleet(bool with_agent, int port, const Config* expected = nullptr);
  LocalFleet(const LocalFleet&) = delete;
  LocalFleet& operator=(const LocalFleet&) = delete;
  ~LocalFleet();

  const Endpoint& endpoint() const { return endpoint_; }
  const std::string& pool() const { return pool_; }
  /// Returns the agent's profile, or an empty one if there is no agent.
  AgentProfile await_ready(const std::stop_token& stop);
  /// Throws what a program said, if one has ended.
  void check_alive();

 private:
  struct Program {
    std::string name;
    Fd output;
    std::optional<Process> process;
  };

  void start(const std::string& name, const Strings& arguments, Command command);

  Endpoint endpoint_;
  std::string pool_;
  /// On a file that is named after the pool, and that stays behind if this process is killed.
  std::optional<FileLock> claim_;
  Strings abandoned_pools_;
  /// The last started comes first.
  std::list<Program> programs_;
};

}  // namespace fleet
