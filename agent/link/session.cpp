#include "agent/link/session.hpp"

#include <spdlog/spdlog.h>

#include "agent/cell/shard.hpp"
#include "agent/link/status.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

constexpr int kConflict = 409;
constexpr int kGone = 410;
constexpr Seconds kRetryDelay{0.5};
constexpr Seconds kParting{3};

/// Returns the lease's length. A name that is taken may be this machine's own, from before a crash, so it waits.
Seconds enrol(const Endpoint& coordinator, const Enrolment& enrolment, const std::stop_token& stop) {
  ApiClient api(coordinator, {.stop = stop});
  for (std::string trouble;;) {
    try {
      return Seconds(api.post("/agent/enrol", enrolment).at("lease_seconds").get<double>());
    } catch (const ApiError& error) {
      if (!error.is_transient() && error.status() != kConflict) throw;
      if (std::exchange(trouble, error.what()) != error.what()) spdlog::warn("{}; trying again", error.what());
    }
    if (!sleep_for(kRetryDelay, stop)) throw Stopped();
  }
}

/// One enrolment, and the shards held under it.
class Session {
 public:
  Session(const Endpoint& coordinator, Machine& machine, const std::stop_token& stop)
      : coordinator_(coordinator),
        machine_(machine),
        lease_(enrol(coordinator, {kAgentProtocol, secret_, machine.host.profile()}, stop)),
        expiry_(after(lease_)),
        reporter_(coordinator, secret_),
        on_stop_(stop, [this] { ended_.request_stop(); }),
        watchdog_([this](const std::stop_token& done) { watch_lease(done); }) {
    spdlog::info("enrolled as {}", machine.host.profile().name);
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  ~Session() {
    for (auto& [token, shard] : held_) shard->thread.request_stop();
    held_.clear();
    ending_.clear();
    reporter_.flush(kParting);
    try {
      ApiClient(coordinator_, {.silence = kParting}).post("/agent/leave", {{"session", secret_}});
    } catch (const std::exception& error) {
      spdlog::debug("could not take leave: {}", error.what());
    }
  }

  /// Returns when the session is over.
  void run() {
    ApiClient api(coordinator_, {.stop = ended_.get_token(), .silence = lease_ / 2});
    while (!ended_.stop_requested()) {
      try {
        sync(api);
      } catch (const Stopped&) {
        return;
      } catch (const ApiError& error) {
        if (!error.is_transient() && error.status() != kGone) throw;
        spdlog::warn("{}", error.what());
        if (error.status() == kGone) return;
        sleep_for(kRetryDelay, ended_.get_token());
      }
    }
  }

 private:
  struct RunningShard {
    std::atomic<bool> done = false;
    std::jthread thread;
  };

  /// A shard is held until the coordinator revokes it, even once its cells are done. Otherwise it would be granted
  /// again while its last report was on the way.
  void sync(ApiClient& api) {
    SyncRequest request{.session = secret_, .wait_seconds = lease_.count()};
    for (const auto& [token, shard] : held_) request.held.push_back(token);
    const Clock::time_point sent = Clock::now();
    auto reply = api.post("/agent/sync", request).get<SyncReply>();
    expiry_ = after(Seconds(reply.lease_seconds) - since(sent));

    std::erase_if(ending_, [](const auto& shard) { return shard->done.load(); });
    for (const auto& token : reply.revoked) {
      if (auto entry = held_.extract(token)) ending_.emplace_back(std::move(entry.mapped()))->thread.request_stop();
    }
    for (Shard& shard : reply.granted) {
      const auto& running = held_[shard.token] = std::make_unique<RunningShard>();
      running->thread =
          std::jthread([this, &done = running->done, shard = std::move(shard)](const std::stop_token& stop) {
            agent_metrics().add("fleet_agent_shards", 1, {{"device", shard.device}});
            run_shard(shard, machine_, reporter_, stop);
            agent_metrics().add("fleet_agent_shards", -1, {{"device", shard.device}});
            done = true;
          });
    }
  }

  /// The agent counts from when it asked, so it gives up no later than the coordinator gives its work away.
  void watch_lease(const std::stop_token& done) {
    while (Clock::now() < expiry_.load()) {
      if (!sleep_for(expiry_.load() - Clock::now(), done)) return;
    }
    spdlog::warn("the lease ran out; dropping all work");
    ended_.request_stop();
  }

  const Endpoint& coordinator_;
  Machine& machine_;
  std::string secret_ = random_hex(24);
  Seconds lease_;
  Enrolled enrolled_;
  std::atomic<Deadline> expiry_;
  Reporter reporter_;
  std::stop_source ended_;
  std::stop_callback<std::function<void()>> on_stop_;
  std::map<std::string, std::unique_ptr<RunningShard>> held_;
  std::vector<std::unique_ptr<RunningShard>> ending_;
  std::jthread watchdog_;
};

}  // namespace

void work_for(const Endpoint& coordinator, Host& host, const std::stop_token& stop) {
  Machine machine(host, coordinator);
  while (!stop.stop_requested()) {
    Session(coordinator, machine, stop).run();
    if (!stop.stop_requested()) agent_metrics().add("fleet_agent_lost_leases_total", 1);
  }
}

}  // namespace fleet
