#include "agent/link/session.hpp"

#include <spdlog/spdlog.h>

#include "agent/link/lease.hpp"
#include "agent/link/refusals.hpp"
#include "agent/link/reporter.hpp"
#include "agent/link/status.hpp"
#include "agent/runner/runner_pool.hpp"
#include "agent/work/shard.hpp"
#include "agent/workspace/janitor.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

constexpr Seconds kRetryDelay{0.25};
constexpr Seconds kEnrolmentSilence{5};
/// How much longer than its hold a sync may stay silent, before the next coordinator is tried.
constexpr Seconds kSyncSlack{1.5};
constexpr Seconds kParting{3};
constexpr Seconds kBetweenRoutineChecks{5};

void leave(const Endpoint& coordinator, const std::string& session) {
  try {
    ApiClient(coordinator, {.silence = kParting}).post("/agent/leave", {{"session", session}});
  } catch (const std::exception& error) {
    spdlog::debug("could not take leave: {}", error.what());
  }
}

/// Returns the lease's length. A name that is taken may be this machine's own, from before a crash, so it waits. If
/// this process has given up a session that an outage has kept alive, it ends that one.
Seconds enrol(const Endpoint& coordinator, const Enrolment& enrolment, const std::string& former_session,
              const std::stop_token& stop) {
  ApiClient api(coordinator, {.stop = stop, .silence = kEnrolmentSilence});
  for (std::string trouble;;) {
    try {
      return Seconds(api.post("/agent/enrol", enrolment).at("lease_seconds").get<double>());
    } catch (const ApiError& error) {
      if (!may_pass(error) && error.status() != kConflict) throw;
      if (error.status() == kConflict && !former_session.empty()) leave(coordinator, former_session);
      if (std::exchange(trouble, error.what()) != error.what()) spdlog::warn("{}; trying again", error.what());
    }
    if (!sleep_for(2 * kRetryDelay, stop)) throw Stopped();
  }
}

/// What outlives sessions, so that a lost lease costs no warm parent.
struct Premises {
  Host& host;
  const Endpoint& coordinator;
  Janitor janitor{host};
  Workspaces workspaces{host, coordinator, [this](const fs::path& root) { runners.end_idle_runners(root); }};
  RunnerPool runners{host};
  Machine machine{host, runners, coordinator, [this](const Revision& revision, const Station& at) {
                    return workspaces.acquire(revision, at.device, at.log, at.stop);
                  }};
  /// Only the session's reporter may touch them.
  std::vector<Ailment> undelivered_ailments;
};

/// One enrolment, and the shards held under it.
class Session {
 public:
  Session(const Endpoint& coordinator, Premises& premises, Departure& departure, const std::string& former_session)
      : coordinator_(coordinator),
        janitor_(premises.janitor),
        machine_(premises.machine),
        departure_(departure),
        lease_(
            enrol(coordinator, {kAgentProtocol, secret_, premises.host.profile()}, former_session, departure.token())),
        reporter_(coordinator, secret_, lease_.length(), premises.undelivered_ailments),
        on_stop_(departure.token(), [this] { ended_.request_stop(); }),
        watchdog_([this](const std::stop_token& done) { watch_lease(done); }) {
    spdlog::info("enrolled as {}", premises.host.profile().name);
    for (const Device& device : premises.host.profile().devices)
      health_watchers_.emplace_back([this, &device](const std::stop_token& done) { watch_health(device, done); });
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  ~Session() {
    for (auto& [token, shard] : held_) shard->thread.request_stop();
    health_watchers_.clear();
    held_.clear();
    ending_.clear();
    departure_.set_holds_work(false);
    if (!is_gone_) take_leave();
  }

  const std::string& secret() const { return secret_; }

  /// Returns when the session is over.
  void run() {
    const CallOptions options{.stop = ended_.get_token(), .silence = hold() + std::min(kSyncSlack, hold())};
    ApiClient any(coordinator_, options);
    std::deque<ApiClient> each;
    for (const std::string& url : coordinator_.urls())
      each.emplace_back(Endpoint{url, coordinator_.token, coordinator_.authority}, options);
    for (std::string trouble; !ended_.stop_requested() && !is_gone_;) {
      try {
        // After a failure, what is left of the lease is not spent on waiting for news.
        if (!trouble.empty() || !await_news(each)) sync(any, Seconds(0));
        trouble.clear();
      } catch (const Stopped&) {
        return;
      } catch (const ApiError& error) {
        is_gone_ = error.status() == kGone;
        if (!may_pass(error) && !is_gone_) throw;
        if (std::exchange(trouble, error.what()) != error.what()) spdlog::warn("{}", error.what());
        if (error.is_outage) lease_.ride_out_outage();
        if (!is_gone_) sleep_for(kRetryDelay, ended_.get_token());
      }
    }
  }

 private:
  struct RunningShard {
    std::atomic<bool> done = false;
    std::jthread thread;
  };

  Seconds hold() const { return lease_.length() / 4; }

  /// From the coordinator that answered last. False if it fails, and the next one is then asked first.
  bool await_news(std::deque<ApiClient>& coordinators) {
    std::size_t place = coordinator_.current->load();
    try {
      sync(coordinators.at(place), hold());
      return true;
    } catch (const ApiError& error) {
      if (!may_pass(error)) throw;
      if (coordinators.size() > 1) spdlog::warn("{}; asking the next coordinator", error.what());
      coordinator_.current->compare_exchange_strong(place, (place + 1) % coordinators.size());
      return false;
    }
  }

  /// A shard is held until the coordinator revokes it, even once its cells are done. Otherwise it would be granted
  /// again while its last report was on the way.
  void sync(ApiClient& api, Seconds wait) {
    SyncRequest request{.session = secret_, .wait_seconds = wait.count(), .pause = choose_pause()};
    for (const auto& [token, shard] : held_) request.held.push_back(token);
    const Clock::time_point sent = Clock::now();
    auto reply = api.post("/agent/sync", request).get<SyncReply>();
    lease_.renew(sent, Seconds(reply.lease_seconds));

    if (!held_.empty()) janitor_.note_work();
    std::erase_if(ending_, [](const auto& shard) { return shard->done.load(); });
    for (const auto& token : reply.revoked) {
      if (auto entry = held_.extract(token)) ending_.emplace_back(std::move(entry.mapped()))->thread.request_stop();
    }
    departure_.set_holds_work(!held_.empty() || !reply.granted.empty());
    for (Shard& shard : reply.granted) {
      if (!held_.contains(shard.token)) start(std::move(shard));
    }
  }

  std::string choose_pause() {
    const std::string reason =
        departure_.is_finishing() ? "it is finishing its work before it leaves" : janitor_.reason_to_pause();
    if (reason != pause_ && reason.empty()) spdlog::info("taking work again");
    if (reason != pause_ && !reason.empty()) spdlog::warn("taking no work: {}", reason);
    return pause_ = reason;
  }

  void start(Shard shard) {
    const auto& running = held_[shard.token] = std::make_unique<RunningShard>();
    running->thread =
        std::jthread([this, &done = running->done, shard = std::move(shard)](const std::stop_token& stop) {
          agent_metrics().add("fleet_agent_shards", 1, {{"device", shard.device}});
          run_shard(shard, machine_, reporter_, stop);
          agent_metrics().add("fleet_agent_shards", -1, {{"device", shard.device}});
          done = true;
        });
  }

  void take_leave() {
    reporter_.flush(kParting);
    leave(coordinator_, secret_);
  }

  void watch_lease(const std::stop_token& done) {
    while (lease_.left() > Seconds(0)) {
      if (!sleep_for(lease_.left(), done)) return;
    }
    spdlog::warn("the lease ran out; dropping all work");
    ended_.request_stop();
  }

  void watch_health(const Device& device, const std::stop_token& done) {
    try {
      do {
        machine_.health.at(device.id).check(Occasion::routine, done, [&](const std::string& evidence) {
          if (!evidence.empty()) reporter_.send(Ailment{device.id, evidence});
        });
      } while (device.is_gpu() && sleep_for(kBetweenRoutineChecks, done));
    } catch (const Stopped&) {
      spdlog::debug("checks of {} stopped with the session", device.id);
    }
  }

  const Endpoint& coordinator_;
  Janitor& janitor_;
  Machine& machine_;
  Departure& departure_;
  std::string secret_ = random_hex(24);
  Lease lease_;
  Enrolled enrolled_;
  std::string pause_;
  /// The coordinator has ended the session.
  bool is_gone_ = false;
  Reporter reporter_;
  std::stop_source ended_;
  std::stop_callback<std::function<void()>> on_stop_;
  std::map<std::string, std::unique_ptr<RunningShard>> held_;
  std::vector<std::unique_ptr<RunningShard>> ending_;
  std::vector<std::jthread> health_watchers_;
  std::jthread watchdog_;
};

}  // namespace

void work_for(const Endpoint& coordinator, Host& host, const DeparturePlan& plan,
              const std::optional<Expectation>& expected, const std::stop_token& stop) {
  Premises premises{host, coordinator};
  if (expected) premises.runners.prepare_for(*expected);
  Departure departure(plan, stop);
  const auto is_leaving = [&] { return departure.is_finishing() || departure.token().stop_requested(); };
  for (std::string former_session; !is_leaving();) {
    Session session(coordinator, premises, departure, former_session);
    former_session = session.secret();
    session.run();
    if (!is_leaving()) agent_metrics().add("fleet_agent_lost_leases_total", 1);
  }
}

}  // namespace fleet
