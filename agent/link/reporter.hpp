#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "shared/http/client.hpp"
#include "shared/protocol/agent.hpp"

namespace fleet {

/// Delivers reports in order, in batches, so that no device waits for the network. A report is kept until the
/// coordinator has committed it or the session is over.
class Reporter {
 public:
  Reporter(Endpoint endpoint, std::string session);

  void send(AttemptReport report);
  /// Returns once it is stored. Throws ApiError or Stopped.
  void upload(const std::string& token, std::int64_t attempt, const std::string& name, const std::string& content,
              const std::stop_token& stop) const;
  /// Waits until nothing is left to deliver, or for `patience`.
  void flush(Seconds patience);

 private:
  void deliver_until(const std::stop_token& stop);
  std::vector<AttemptReport> next_batch(const std::stop_token& stop);

  Endpoint endpoint_;
  std::string session_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<AttemptReport> queue_;
  bool urgent_ = false;
  bool delivering_ = false;
  std::jthread thread_;
};

}  // namespace fleet
