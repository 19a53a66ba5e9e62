#pragma once

#include "coordinator/api/route.hpp"
#include "coordinator/slurm/settings.hpp"
#include "coordinator/store/retention.hpp"
#include "shared/daemon/http/server.hpp"

namespace fleet {

struct ServeOptions {
  std::string listen = "127.0.0.1:7420";
  int listen_fd = -1;
  TlsFiles tls;
  std::size_t workers = 8;
  ApiSettings api;
  Retention retention;
  /// Of local commands that were killed.
  Strings abandoned_pools;
  std::optional<slurm::Settings> slurm;
};

/// Answers requests and does the chores until stopped.
void serve(Database& database, ServeOptions options, const std::stop_token& stop);

}  // namespace fleet
