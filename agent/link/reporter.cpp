#include "agent/link/reporter.hpp"

#include <spdlog/spdlog.h>

#include "shared/base/json.hpp"

namespace fleet {
namespace {

/// How long output may wait for more to join it.
constexpr std::chrono::milliseconds kLogDelay{300};
constexpr std::size_t kBatchBytes = std::size_t{2} << 20U;
constexpr std::size_t kBatchReports = 64;
constexpr Seconds kUntilStopped{1e8};

/// A result that can never be stored must not leave its cell open for ever.
void turn_into_faults(std::vector<AttemptReport>& reports, const std::string& refusal) {
  for (AttemptReport& report : reports) {
    report.log.clear();
    report.recordings.clear();
    report.log_offset = 0;
    report.machine_fault = true;
    if (report.result) report.result = {CellStatus::error, "the coordinator refused the result: " + refusal};
  }
}

std::size_t estimate_size(const AttemptReport& report) {
  constexpr std::size_t kBytesPerProcess = 1000;
  constexpr std::size_t kBytesPerTest = 500;
  std::size_t bytes = report.log.size();
  if (report.result) bytes += kBytesPerTest * report.result->tests.size();
  for (const Recording& recording : report.recordings) bytes += kBytesPerProcess * recording.processes.size();
  return bytes;
}

void deliver(ApiClient& api, ReportBatch batch) {
  for (int tries = 0; tries < 2; ++tries) {
    try {
      api.post("/agent/reports", batch);
      return;
    } catch (const ApiError& error) {
      spdlog::warn("the coordinator refused a report: {}", error.what());
      turn_into_faults(batch.reports, error.what());
    }
  }
}

}  // namespace

Reporter::Reporter(Endpoint endpoint, std::string session)
    : endpoint_(std::move(endpoint)),
      session_(std::move(session)),
      thread_([this](const std::stop_token& stop) { deliver_until(stop); }) {}

void Reporter::send(AttemptReport report) {
  const std::scoped_lock lock(mutex_);
  urgent_ = urgent_ || report.log.empty();
  const auto last = std::ranges::find(queue_.rbegin(), queue_.rend(), report.attempt, &AttemptReport::attempt);
  if (!report.log.empty() && last != queue_.rend() && !last->log.empty()) {
    last->log += report.log;
  } else {
    queue_.push_back(std::move(report));
  }
  changed_.notify_all();
}

void Reporter::upload(const std::string& token, std::int64_t attempt, const std::string& name,
                      const std::string& content, const std::stop_token& stop) const {
  ApiClient(endpoint_, {.stop = stop, .patience = Seconds(60)})
      .exchange(
          "POST",
          fmt::format("/agent/attempts/{}/artifacts?token={}&name={}", attempt, url_encode(token), url_encode(name)),
          content, "application/octet-stream");
}

void Reporter::flush(Seconds patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [this] { return queue_.empty() && !delivering_; });
}

std::vector<AttemptReport> Reporter::next_batch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  delivering_ = false;
  changed_.notify_all();
  changed_.wait(lock, stop, [this] { return !queue_.empty(); });
  changed_.wait_for(lock, stop, kLogDelay, [this] { return urgent_; });
  std::vector<AttemptReport> batch;
  for (std::size_t bytes = 0; !queue_.empty() && bytes < kBatchBytes && batch.size() < kBatchReports;
       queue_.pop_front()) {
    bytes += estimate_size(queue_.front());
    batch.push_back(std::move(queue_.front()));
  }
  urgent_ = !queue_.empty();
  delivering_ = true;
  return batch;
}

void Reporter::deliver_until(const std::stop_token& stop) {
  ApiClient api(endpoint_, {.stop = stop, .patience = kUntilStopped});
  try {
    while (!stop.stop_requested()) deliver(api, {session_, next_batch(stop)});
  } catch (const Stopped&) {
    spdlog::debug("reports stopped with the session");
  }
}

}  // namespace fleet
