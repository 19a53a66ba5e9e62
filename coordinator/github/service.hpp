#pragma once

#include <thread>

#include "coordinator/db/database.hpp"
#include "coordinator/github/settings.hpp"

namespace fleet::github {

/// Until it is destroyed, works through deliveries, jobs and the outbox. Any number of coordinators may run one.
class Service {
 public:
  Service(const Settings& settings, Database& database, double no_agent_timeout);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service();

 private:
  std::vector<std::jthread> threads_;
};

}  // namespace fleet::github
