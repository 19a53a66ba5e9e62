#include "coordinator/api/serve.hpp"

#include <malloc.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include "coordinator/api/application.hpp"
#include "coordinator/db/chores.hpp"
#include "coordinator/db/events.hpp"
#include "coordinator/github/old_mirrors.hpp"
#include "coordinator/github/service.hpp"
#include "coordinator/slurm/scaler.hpp"
#include "coordinator/store/agents.hpp"
#include "coordinator/store/dispatcher.hpp"
#include "coordinator/store/retention.hpp"
#include "coordinator/store/sweeper.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/environment.hpp"
#include "shared/base/error.hpp"
#include "shared/http/listener.hpp"

namespace fleet {
namespace {

/// Each agent keeps connections open, and the usual soft limit is 1,024.
void allow_many_files() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 65536));
  setrlimit(RLIMIT_NOFILE, &files);
}

std::jthread start_pruning(Database& database, const Retention& retention) {
  return start_chore("prune", std::chrono::hours(1), [&database, retention](const std::stop_token& stop) {
    github::prune_mirrors(retention.days_of_files());
    try_exclusively(database, "prune", [&] {
      spdlog::info("retention {}", prune(database, retention, stop).describe());
      return true;
    });
  });
}

}  // namespace

void serve(Database& database, ServeOptions options, const std::stop_token& stop) {
  if (const auto token = get_env("FLEET_ADMIN_TOKEN")) {
    if (trim(*token).size() < 16) throw InputError("FLEET_ADMIN_TOKEN must have at least 16 characters");
    options.api.bootstrap_credential = sha256(trim(*token));
  }
  allow_many_files();
  // Left to itself, the threshold follows the largest reply, and each worker's heap then keeps twice as much.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  const Fd listener = options.listen_fd >= 0 ? Fd(options.listen_fd, "--listen-fd") : listen_on(options.listen);
  // Before any lease can run out, which would count against their cells.
  database.transact(pause_outdated_agents);
  for (const auto& pool : options.abandoned_pools) database.transact(cancel_abandoned_runs, pool);
  // Each of these two calls the other. The server makes no call once it has stopped, and so is the one that outlives.
  std::optional<HttpServer> server;
  Dispatcher dispatcher(database, (options.workers + 1) / 2, [&](const std::string& topic) { server->wake(topic); });
  server.emplace(listener, make_application(database, dispatcher, options.api), options.workers, options.tls);

  const Sweeper sweeper(database, options.api.lease_seconds, options.api.no_agent_timeout);
  const auto pass_on = [&](const std::string& topic) {
    topic == kWorkTopic ? dispatcher.look_again() : server->wake(topic);
  };
  const std::jthread events([&](const std::stop_token& done) { listen_for_events(database.url(), pass_on, done); });
  const std::jthread pruner = start_pruning(database, options.retention);
  const std::jthread scaler = options.slurm ? slurm::start_scaler(database, *options.slurm) : std::jthread();
  std::optional<github::Service> github;
  if (options.api.github) github.emplace(*options.api.github, database, options.api.no_agent_timeout);

  std::string url = url_of(listener);
  if (!options.tls.certificate.empty()) url.insert(url.find(':'), "s");
  spdlog::info("listening on {}", url);
  server->run(stop);
}

}  // namespace fleet
