#include "coordinator/github/service.hpp"

#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "coordinator/github/announce.hpp"
#include "coordinator/github/catch_up.hpp"
#include "coordinator/github/inbox.hpp"
#include "coordinator/github/outbox.hpp"
#include "coordinator/github/starter.hpp"
#include "shared/base/error.hpp"

namespace fleet::github {
namespace {

struct Chore {
  const char* name;
  /// True if there may be more to do at once.
  bool (*step)(const Context&);
  Seconds rest{0.2};
};

bool look_for_missed(const Context& context) {
  recover_deliveries(context);
  return false;
}

bool look_at_the_clock(const Context& context) {
  schedule_nightly_runs(context);
  return false;
}

void keep_doing(const Chore& chore, const Context& context) {
  // On Linux this is for the thread alone, and the git that it starts. Replies to agents and to GitHub come first.
  setpriority(PRIO_PROCESS, static_cast<id_t>(syscall(SYS_gettid)), getpriority(PRIO_PROCESS, 0) + 10);
  std::string trouble;
  for (bool busy = true; sleep_for(busy ? Seconds(0) : chore.rest, context.stop);) {
    busy = false;
    try {
      busy = chore.step(context);
    } catch (const Stopped&) {
      return;
    } catch (const std::exception& error) {
      if (std::exchange(trouble, error.what()) != error.what())
        spdlog::error("cannot {}: {}", chore.name, printable(trim(error.what())));
    }
  }
}

}  // namespace

Service::Service(const Settings& settings, Database& database, double no_agent_timeout) {
  // Two start jobs, so that the first fetch of a large repository does not hold up all others.
  for (const Chore& chore : {Chore{"handle deliveries", handle_next_delivery},
                             {"start jobs", start_next_job},
                             {"start jobs", start_next_job},
                             {"follow runs", announce_progress},
                             {"write to GitHub", send_next_write},
                             {"recover deliveries", look_for_missed, Seconds(1)},
                             {"schedule nightly runs", look_at_the_clock, Seconds(20)}}) {
    threads_.emplace_back([&, chore, no_agent_timeout](const std::stop_token& stop) {
      Client client(settings, database, stop);
      keep_doing(chore, {settings, database, client, no_agent_timeout, stop});
    });
  }
}

Service::~Service() {
  for (std::jthread& thread : threads_) thread.request_stop();
}

}  // namespace fleet::github
