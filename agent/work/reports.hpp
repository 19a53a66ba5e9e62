#pragma once

#include <stop_token>

#include "shared/protocol/agent.hpp"

namespace fleet {

/// Where a shard's news goes, in order. Safe to share between threads.
class Reports {
 public:
  Reports() = default;
  Reports(const Reports&) = delete;
  Reports& operator=(const Reports&) = delete;
  virtual ~Reports() = default;

  /// The ailment arrives with the report, or before it.
  virtual void send(AttemptReport report, const std::optional<Ailment>& ailment) = 0;
  virtual void send(const Ailment& ailment) = 0;
  /// What has been sent waits no longer for company.
  virtual void hurry() = 0;
  /// Returns once all that has been sent so far is committed. Throws Stopped.
  virtual void await_delivery(const std::stop_token& stop) = 0;
  /// Returns once it is stored. Throws ApiError or Stopped.
  virtual void upload(const std::string& token, std::int64_t attempt, const std::string& name,
                      const std::string& content, const std::stop_token& stop) const = 0;
};

}  // namespace fleet
