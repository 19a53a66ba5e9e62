#pragma once

#include <thread>

#include "agent/work/counters.hpp"
#include "shared/daemon/http/server.hpp"
#include "shared/daemon/metrics.hpp"
#include "shared/protocol/agent.hpp"

namespace fleet {

/// While it lives, the agent holds a lease, and so is ready.
class Enrolled {
 public:
  Enrolled();
  Enrolled(const Enrolled&) = delete;
  Enrolled& operator=(const Enrolled&) = delete;
  ~Enrolled();
};

/// Serves /metrics, /healthz and /readyz.
class StatusServer {
 public:
  StatusServer(const std::string& address, const AgentProfile& profile);

 private:
  Fd listener_;
  HttpServer server_;
  std::jthread thread_;
};

}  // namespace fleet
