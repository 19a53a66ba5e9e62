#pragma once

#include <deque>

#include "agent/workspace/maker.hpp"
#include "shared/http/client.hpp"
#include "shared/protocol/build_failure.hpp"

namespace fleet {

/// Makes each declared environment once for its content and its project. Safe to share between threads.
class Environments {
 public:
  explicit Environments(Host& host) : host_(host) {}

  /// `scope` is the revision's. Throws BuildFailure, Stopped, or any other exception for a fault of the machine.
  std::shared_ptr<const Environment> acquire(const Revision& revision, const std::shared_ptr<const Scope>& scope,
                                             ApiClient& api, JobLog& log, const std::stop_token& stop);

 private:
  /// A run, one of its snapshots, and an environment's name.
  using Key = std::tuple<std::int64_t, std::string, std::string>;

  std::shared_ptr<const Environment> recall(const Key& key);

  Host& host_;
  std::mutex mutex_;
  std::map<Key, std::weak_ptr<const Environment>> live_;
  /// So that a run's other cells do not try again. A later run does.
  std::deque<std::pair<Key, BuildFailure>> failures_;
};

}  // namespace fleet
