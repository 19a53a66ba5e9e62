#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <thread>

#include "coordinator/api/application.hpp"
#include "coordinator/db/events.hpp"
#include "coordinator/db/migrate.hpp"
#include "coordinator/db/private_postgres.hpp"
#include "coordinator/github/service.hpp"
#include "coordinator/github/setup.hpp"
#include "coordinator/store/sweeper.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/names.hpp"
#include "shared/base/signals.hpp"
#include "shared/daemon/daemon.hpp"
#include "shared/http/listener.hpp"

namespace fleet {
namespace {

struct Options {
  std::string database;
  std::string listen = "127.0.0.1:7420";
  int listen_fd = -1;
  std::size_t workers = 8;
  ApiSettings api;
  std::string token_name;
  std::string role;
  std::string github_file;
  github::SetupOptions setup;
};

void serve(Database& database, Options options, const std::stop_token& stop) {
  if (const auto token = get_env("FLEET_ADMIN_TOKEN")) {
    if (trim(*token).size() < 16) throw InputError("FLEET_ADMIN_TOKEN must have at least 16 characters");
    options.api.bootstrap_credential = sha256(trim(*token));
  }
  const Fd listener = options.listen_fd >= 0 ? Fd(options.listen_fd, "--listen-fd") : listen_on(options.listen);
  HttpServer server(listener, make_application(database, options.api), options.workers);
  const std::jthread sweeper(
      [&](const std::stop_token& done) { keep_sweeping(database, options.api.no_agent_timeout, done); });
  const std::jthread events([&](const std::stop_token& done) {
    listen_for_events(database.url(), [&](const std::string& topic) { server.wake(topic); }, done);
  });
  std::optional<github::Service> github;
  if (options.api.github) github.emplace(*options.api.github, database, options.api.no_agent_timeout);
  spdlog::info("listening on {}", url_of(listener));
  server.run(stop);
}

void manage_tokens(Database& database, const CLI::App& command, const Options& options) {
  fmt::print("{}", database.transact([&](Transaction& transaction) {
    std::string output;
    if (command.got_subcommand("create")) {
      output = create_token(transaction, options.token_name, parse_name<Role>("role", options.role)) + '\n';
    } else if (command.got_subcommand("revoke")) {
      revoke_token(transaction, options.token_name);
    } else {
      for (const Principal& token : list_tokens(transaction))
        output += fmt::format("{:<10} {}\n", name_of(token.role), token.name);
    }
    return output;
  }));
}

void describe_options(CLI::App& app, Options& options) {
  app.fallthrough();
  app.add_option("--database", options.database,
                 "A Postgres URL. Without one, a private Postgres is kept under FLEET_HOME")
      ->envname("FLEET_DATABASE_URL");
  app.add_option("--listen", options.listen, "HOST:PORT")->capture_default_str();
  app.add_option("--listen-fd", options.listen_fd, "A socket that listens already, such as 3 under systemd")
      ->check(CLI::Range(3, 1 << 20));
  app.add_option("--lease-seconds", options.api.lease_seconds, "How long a silent agent keeps its work")
      ->check(CLI::Range(1.0, 3600.0))
      ->capture_default_str();
  app.add_option("--no-agent-timeout", options.api.no_agent_timeout, "Seconds that cells wait for an absent device")
      ->check(CLI::Range(0.0, 1e9))
      ->capture_default_str();
  app.add_option("--workers", options.workers, "Requests handled at once, each with a database connection")
      ->check(CLI::Range(1, 256))
      ->capture_default_str();
  app.add_flag("--anonymous-read", options.api.anonymous_read,
               "Let anyone read runs, logs and agents, without a token");
  app.add_option("--rerun-pool", options.api.rerun_pool, "Where reruns go that name no pool, in place of their run's");
  app.add_option("--github", options.github_file, "The settings that connect it to GitHub")
      ->type_name("FILE")
      ->envname("FLEET_GITHUB_CONFIG");

  CLI::App* setup =
      app.add_subcommand("github-setup", "Register a GitHub App through a browser, and write its settings");
  setup->add_option("FOLDER", options.setup.folder, "Where to write them")->capture_default_str();
  setup->add_option("--public-url", options.setup.public_url, "Where GitHub will reach the coordinator")->required();
  setup->add_option("--organization", options.setup.organization, "The App's owner, if not you");
  setup->add_option("--url", options.setup.url, "An Enterprise Server")->capture_default_str();
  setup->add_option("--listen", options.setup.listen, "HOST:PORT for the browser")->capture_default_str();
  app.add_subcommand("migrate", "Bring the database's schema up to date, and exit");
  CLI::App* token = app.add_subcommand("token", "Manage bearer tokens")->require_subcommand(1);
  CLI::App* create = token->add_subcommand("create", "Print a new token; only its hash is kept");
  create->add_option("name", options.token_name)->required();
  create->add_option("--role", options.role, "reader, submitter, agent or admin")->required();
  token->add_subcommand("revoke", "Refuse a token from now on")->add_option("name", options.token_name)->required();
  token->add_subcommand("list", "Show each token's role and name");
}

int run(int argc, char** argv) {
  CLI::App app("Plans runs, deals their cells to agents, and keeps the results.", "fleet-coordinator");
  Options options;
  describe_options(app, options);
  if (const auto exit_code = parse_daemon_arguments(app, argc, argv)) return *exit_code;

  const ShutdownSignal shutdown;
  if (app.got_subcommand("github-setup")) {
    github::set_up_app(options.setup, shutdown.token());
    return 0;
  }
  if (!options.github_file.empty() && app.get_subcommands().empty())
    options.api.github = github::load_settings(options.github_file);
  std::optional<PrivatePostgres> postgres;
  if (options.database.empty()) options.database = postgres.emplace(fleet_home() / "postgres", shutdown.token()).url();
  Database database(options.database);
  migrate(database);
  if (app.got_subcommand("token")) {
    manage_tokens(database, *app.get_subcommand("token"), options);
  } else if (!app.got_subcommand("migrate")) {
    serve(database, options, shutdown.token());
  }
  return 0;
}

}  // namespace
}  // namespace fleet

int main(int argc, char** argv) {
  return fleet::run_daemon(fleet::run, argc, argv);
}
