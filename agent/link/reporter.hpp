#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "agent/work/reports.hpp"
#include "shared/http/client.hpp"

namespace fleet {

/// Delivers reports in order, in batches, so that no device waits for the network. A report is kept until the
/// coordinator has committed it or the session is over.
class Reporter final : public Reports {
 public:
  /// `ailments` holds those not yet delivered. It outlives the session, since evidence is found only once.
  Reporter(Endpoint endpoint, std::string session, Seconds lease, std::vector<Ailment>& ailments);

  void send(AttemptReport report, const std::optional<Ailment>& ailment) override;
  void send(const Ailment& ailment) override;
  void hurry() override;
  void await_delivery(const std::stop_token& stop) override;
  void upload(const std::string& token, std::int64_t attempt, const std::string& name, const std::string& content,
              const std::stop_token& stop) const override;

  /// Waits until nothing is left to deliver, or for `patience`.
  void flush(Seconds patience);

 private:
  /// Call it under the lock.
  void deliver_by(Deadline due);
  void deliver_until(const std::stop_token& stop);
  ReportBatch next_batch(const std::stop_token& stop);
  void deliver(ReportBatch batch, const std::stop_token& stop);
  /// Tries until it is committed or refused. Returns the refusal, if there is one.
  std::optional<ApiError> post(const ReportBatch& batch, const std::stop_token& stop);

  Endpoint endpoint_;
  std::string session_;
  Seconds lease_;
  /// Only the thread uses it.
  std::unique_ptr<ApiClient> api_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<AttemptReport> queue_;
  std::vector<Ailment>& ailments_;
  /// When the next batch is to go. Unset while there is nothing for one.
  std::optional<Deadline> due_;
  /// Before it, news waits for more, which spares the coordinator a transaction for each of many quick cells.
  Deadline quiet_until_;
  std::size_t queued_ = 0;
  std::size_t delivered_ = 0;
  std::jthread thread_;
};

}  // namespace fleet
