#include "agent/link/reporter.hpp"

#include <spdlog/spdlog.h>

#include "agent/link/refusals.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

/// How long output may wait for more to join it.
constexpr Seconds kLogDelay{0.3};
constexpr Seconds kBetweenBatches{0.025};
constexpr std::size_t kBatchBytes = std::size_t{2} << 20U;
constexpr std::size_t kBatchReports = 256;
constexpr Seconds kLongestSilence{60};

/// A result that can never be stored must not leave its cell open for ever.
void turn_into_fault(AttemptReport& report, const std::string& refusal) {
  report.log.clear();
  report.recordings.clear();
  report.footprint.reset();
  report.recipes.clear();
  report.log_offset = 0;
  report.machine_fault = report.result.has_value();
  if (report.result) report.result = {CellStatus::error, "the coordinator refused the result: " + refusal};
}

std::size_t estimate_size(const AttemptReport& report) {
  constexpr std::size_t kBytesPerProcess = 1000;
  constexpr std::size_t kBytesPerTest = 500;
  std::size_t bytes = report.log.size();
  if (report.result) bytes += kBytesPerTest * report.result->tests.size();
  if (report.footprint) bytes += kBytesPerTest * (report.footprint->outside.size() + report.footprint->touches.size());
  for (const CompileRecipe& recipe : report.recipes) bytes += kBytesPerProcess * recipe.specialisations.size();
  for (const Recording& recording : report.recordings) bytes += kBytesPerProcess * recording.processes.size();
  return bytes;
}

}  // namespace

Reporter::Reporter(Endpoint endpoint, std::string session, Seconds lease, std::vector<Ailment>& ailments)
    : endpoint_(std::move(endpoint)),
      session_(std::move(session)),
      lease_(lease),
      ailments_(ailments),
      due_(ailments.empty() ? std::nullopt : std::optional(Clock::now())),
      thread_([this](const std::stop_token& stop) { deliver_until(stop); }) {}

void Reporter::send(AttemptReport report, const std::optional<Ailment>& ailment) {
  const std::scoped_lock lock(mutex_);
  if (ailment) ailments_.push_back(*ailment);
  deliver_by(report.log.empty() ? quiet_until_ : after(kLogDelay));
  if (!report.log.empty()) {
    const auto last = std::ranges::find(queue_.rbegin(), queue_.rend(), report.attempt, &AttemptReport::attempt);
    if (last != queue_.rend() && !last->log.empty()) {
      last->log += report.log;
      return;
    }
  }
  queue_.push_back(std::move(report));
  ++queued_;
}

void Reporter::send(const Ailment& ailment) {
  const std::scoped_lock lock(mutex_);
  ailments_.push_back(ailment);
  deliver_by(Clock::now());
}

void Reporter::hurry() {
  const std::scoped_lock lock(mutex_);
  if (due_) deliver_by(Clock::now());
}

void Reporter::await_delivery(const std::stop_token& stop) {
  hurry();
  std::unique_lock lock(mutex_);
  if (!changed_.wait(lock, stop, [this, wanted = queued_] { return delivered_ >= wanted; })) throw Stopped();
}

void Reporter::upload(const std::string& token, std::int64_t attempt, const std::string& name,
                      const std::string& content, const std::stop_token& stop) const {
  ApiClient(endpoint_, {.stop = stop, .patience = Seconds(600), .silence = Seconds(30)})
      .exchange(
          "POST",
          fmt::format("/agent/attempts/{}/artifacts?token={}&name={}", attempt, url_encode(token), url_encode(name)),
          content, "application/octet-stream");
}

void Reporter::flush(Seconds patience) {
  hurry();
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [this] { return delivered_ == queued_ && ailments_.empty(); });
}

void Reporter::deliver_by(Deadline due) {
  if (due_ && *due_ <= due) return;
  due_ = due;
  changed_.notify_all();
}

void Reporter::deliver_until(const std::stop_token& stop) {
  try {
    while (true) {
      ReportBatch batch = next_batch(stop);
      const std::size_t reports = batch.reports.size();
      const std::ptrdiff_t ailments = std::ssize(batch.ailments);
      deliver(std::move(batch), stop);
      const std::scoped_lock lock(mutex_);
      delivered_ += reports;
      ailments_.erase(ailments_.begin(), ailments_.begin() + ailments);
      changed_.notify_all();
    }
  } catch (const Stopped&) {
    spdlog::debug("reports stopped with the session");
  }
}

ReportBatch Reporter::next_batch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!due_ || Clock::now() < *due_) {
    const std::optional<Deadline> known = due_;
    changed_.wait_until(lock, stop, known.value_or(after(kLongestSilence)), [&] { return due_ != known; });
    if (stop.stop_requested()) throw Stopped();
  }
  ReportBatch batch{.session = session_, .ailments = ailments_};
  for (std::size_t bytes = 0; !queue_.empty() && bytes < kBatchBytes && batch.reports.size() < kBatchReports;
       queue_.pop_front()) {
    bytes += estimate_size(queue_.front());
    batch.reports.push_back(std::move(queue_.front()));
  }
  if (queue_.empty()) due_.reset();
  quiet_until_ = after(kBetweenBatches);
  return batch;
}

void Reporter::deliver(ReportBatch batch, const std::stop_token& stop) {
  const std::optional<ApiError> refusal = post(batch, stop);
  if (!refusal) return;
  if (refusal->status() == kGone) throw Stopped();
  if (batch.reports.size() > 1) {
    // The refusal is likely for one of them, which must not cost the others.
    for (AttemptReport& report : batch.reports)
      deliver({session_, {std::move(report)}, std::exchange(batch.ailments, {})}, stop);
    return;
  }
  spdlog::warn("the coordinator refused a report: {}", refusal->what());
  for (AttemptReport& report : batch.reports) turn_into_fault(report, refusal->what());
  post(batch, stop);
}

std::optional<ApiError> Reporter::post(const ReportBatch& batch, const std::stop_token& stop) {
  const std::string body = dump_json(batch);
  // It soon gives up on a silent coordinator, but waits longer each time, since a busy one is silent too.
  Seconds silence = std::min(lease_ / 2, kLongestSilence);
  for (Seconds delay(0.05);; delay = std::min(delay * 2, Seconds(0.5))) {
    try {
      if (!api_) api_ = std::make_unique<ApiClient>(endpoint_, CallOptions{.stop = stop, .silence = silence});
      api_->exchange("POST", "/agent/reports", body);
      if (silence > lease_ / 2) api_.reset();
      return std::nullopt;
    } catch (const ApiError& error) {
      if (!may_pass(error)) return error;
      spdlog::debug("reports wait: {}", error.what());
    }
    api_.reset();
    silence = std::min(silence + Seconds(1), kLongestSilence);
    if (!sleep_for(delay, stop)) throw Stopped();
  }
}

}  // namespace fleet
