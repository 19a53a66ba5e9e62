#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <CLI/CLI.hpp>

#include "coordinator/api/serve.hpp"
#include "coordinator/db/backup.hpp"
#include "coordinator/db/chores.hpp"
#include "coordinator/db/migrate.hpp"
#include "coordinator/db/private_postgres.hpp"
#include "coordinator/github/old_mirrors.hpp"
#include "coordinator/github/setup.hpp"
#include "coordinator/store/invitations.hpp"
#include "coordinator/store/retention.hpp"
#include "shared/base/names.hpp"
#include "shared/base/signals.hpp"
#include "shared/daemon/daemon.hpp"
#include "shared/daemon/http/message.hpp"

namespace fleet {
namespace {

struct Options {
  std::string database;
  ServeOptions serving;
  std::string github_file;
  std::string slurm_file;
  github::SetupOptions setup;
  Principal holder;
  std::string role;
  std::optional<double> token_days;
  Invitation invitation;
  std::string revoked_invitation;
  std::string backup_file;
};

Actor operator_here() {
  const passwd* account = getpwuid(getuid());
  return {"local:" + get_env("SUDO_USER").value_or(account != nullptr ? account->pw_name : std::to_string(getuid()))};
}

std::string describe(const ListedToken& token) {
  const TokenScope& scope = token.holder.scope;
  Strings terms;
  if (!scope.pool.empty()) terms.push_back("pool " + scope.pool);
  if (!scope.project.empty()) terms.push_back("project " + scope.project);
  if (!token.expires_on.empty()) terms.push_back("until " + token.expires_on);
  return fmt::format("{:<10} {}{}\n", name_of(token.holder.role), token.holder.name,
                     terms.empty() ? "" : " (" + join(terms) + ")");
}

void manage_tokens(Database& database, const CLI::App& command, Options& options) {
  fmt::print("{}", database.transact([&](Transaction& transaction) {
    std::string output;
    if (command.got_subcommand("create")) {
      options.holder.role = parse_name<Role>("role", options.role);
      output = create_token(transaction, options.holder, options.token_days, operator_here()) + '\n';
    } else if (command.got_subcommand("revoke")) {
      revoke_token(transaction, options.holder.name, operator_here());
    } else {
      for (const ListedToken& token : list_tokens(transaction)) output += describe(token);
    }
    return output;
  }));
}

void manage_invitations(Database& database, const CLI::App& command, const std::string& given) {
  if (command.got_subcommand("revoke")) {
    try {
      database.transact(revoke_invitation, given.starts_with("invite_") ? invitation_id(given) : given,
                        operator_here());
    } catch (const HttpError& refusal) {
      throw InputError(refusal.what());
    }
    return;
  }
  for (const OpenInvitation& open : database.transact(list_invitations, std::optional<std::string>())) {
    fmt::print("{} {} (pool {}, invited by {}, until {})\n", open.id, open.name.empty() ? "*" : open.name, open.pool,
               open.invited_by, open.expires_at);
  }
}

void describe_serving(CLI::App& app, Options& options) {
  ServeOptions& serving = options.serving;
  app.add_option("--listen", serving.listen, "HOST:PORT")->envname("FLEET_LISTEN")->capture_default_str();
  app.add_option("--listen-fd", serving.listen_fd, "A socket that listens already, such as 3 under systemd")
      ->check(CLI::Range(3, 1 << 20));
  app.add_option("--tls-cert", serving.tls.certificate, "Speak TLS, with this certificate chain in PEM")
      ->type_name("FILE")
      ->envname("FLEET_TLS_CERT");
  app.add_option("--tls-key", serving.tls.key, "The certificate's key")->type_name("FILE")->envname("FLEET_TLS_KEY");
  app.add_option("--lease-seconds", serving.api.lease_seconds, "How long a silent agent keeps its work")
      ->check(CLI::Range(1.0, 3600.0))
      ->capture_default_str();
  app.add_option("--no-agent-timeout", serving.api.no_agent_timeout, "Seconds that cells wait for an absent device")
      ->check(CLI::Range(0.0, 1e9))
      ->capture_default_str();
  app.add_option("--workers", serving.workers, "Requests handled at once, each with a database connection")
      ->check(CLI::Range(1, 256))
      ->capture_default_str();
  app.add_option("--rate-limit", serving.api.rate_limit, "Requests a second for each caller that is no agent")
      ->check(CLI::Range(0.1, 1e6))
      ->capture_default_str();
  app.add_option("--keep-days", serving.retention.results,
                 "Delete older runs, but for what baselines and histories need")
      ->check(CLI::Range(0.0, 36500.0))
      ->envname("FLEET_KEEP_DAYS");
  app.add_option("--keep-files-days", serving.retention.files, "Delete older runs' logs and files; by default 30")
      ->check(CLI::Range(0.0, 36500.0))
      ->envname("FLEET_KEEP_FILES_DAYS");
  app.add_flag("--anonymous-read", serving.api.anonymous_read,
               "Let anyone read runs, logs and agents, without a token");
  app.add_option("--rerun-pool", serving.api.rerun_pool, "Where reruns go that name no pool, in place of their run's");
  app.add_option("--abandoned-pool", serving.abandoned_pools)->group("");  // For fleetctl alone.
  app.add_option("--secrets-key", serving.api.secrets_key,
                 "The key for projects' secrets; the default is secrets.key in FLEET_HOME")
      ->type_name("FILE")
      ->envname("FLEET_SECRETS_KEY");
  app.add_option("--github", options.github_file, "The settings that connect it to GitHub")
      ->type_name("FILE")
      ->envname("FLEET_GITHUB_CONFIG");
  app.add_option("--slurm", options.slurm_file, "The settings for starting agents through Slurm")
      ->type_name("FILE")
      ->envname("FLEET_SLURM_CONFIG");
}

void describe_access_commands(CLI::App& app, Options& options) {
  CLI::App* token = app.add_subcommand("token", "Manage bearer tokens")->require_subcommand(1);
  CLI::App* create = token->add_subcommand("create", "Print a new token; only its hash is kept");
  create->add_option("name", options.holder.name)->required();
  create->add_option("--role", options.role, "reader, submitter, agent or admin")->required();
  create->add_option("--pool", options.holder.scope.pool, "The one pool that it may work in, or submit to");
  create->add_option("--project", options.holder.scope.project, "The one project that it may read, or submit");
  create->add_option("--days", options.token_days, "How long it lasts")->check(CLI::Range(1e-6, 36500.0));
  token->add_subcommand("revoke", "Refuse a token from now on")->add_option("name", options.holder.name)->required();
  token->add_subcommand("list", "Show each token's role, name and scope");

  CLI::App* invite = app.add_subcommand("invite", "Print an invitation, with which one machine can join, once");
  invite->add_option("--pool", options.invitation.pool, "The pool that it joins")->capture_default_str();
  invite->add_option("--name", options.invitation.name, "Its name, which it takes over from any other machine");
  invite->add_option("--hours", options.invitation.hours, "How long it can be used")->capture_default_str();

  CLI::App* invitations = app.add_subcommand("invitations", "List or revoke invitations")->require_subcommand(0, 1);
  invitations->add_subcommand("list", "Show those that can still be used");
  invitations->add_subcommand("revoke", "Refuse an invitation from now on")
      ->add_option("ID", options.revoked_invitation, "Its id, or the invitation itself")
      ->required();
}

void describe_options(CLI::App& app, Options& options) {
  app.fallthrough()->require_subcommand(0, 1);
  app.add_option("--database", options.database,
                 "A Postgres URL. Without one, a private Postgres is kept under FLEET_HOME")
      ->envname("FLEET_DATABASE_URL");
  describe_serving(app, options);
  describe_access_commands(app, options);

  CLI::App* setup =
      app.add_subcommand("github-setup", "Register a GitHub App through a browser, and write its settings");
  setup->add_option("FOLDER", options.setup.folder, "Where to write them")->capture_default_str();
  setup->add_option("--public-url", options.setup.public_url, "Where GitHub will reach the coordinator")->required();
  setup->add_option("--organization", options.setup.organization, "The App's owner, if not you");
  setup->add_option("--url", options.setup.url, "An Enterprise Server")->capture_default_str();
  setup->add_option("--listen", options.setup.listen, "HOST:PORT for the browser")->capture_default_str();
  app.add_subcommand("migrate", "Bring the database's schema up to date, and exit");
  app.add_subcommand("prune", "Delete what is older than --keep-files-days and --keep-days, and exit");
  app.add_subcommand("backup", "Write the whole database to a file")
      ->add_option("FILE", options.backup_file)
      ->required();
  app.add_subcommand("restore", "Fill an empty database from a backup")
      ->add_option("FILE", options.backup_file)
      ->required();
}

/// Before a database is started, so that a mistake shows at once.
void read_settings(Options& options) {
  ServeOptions& serving = options.serving;
  if (serving.tls.certificate.empty() != serving.tls.key.empty())
    throw InputError("--tls-cert and --tls-key go together");
  if (serving.api.secrets_key.empty()) serving.api.secrets_key = fleet_home() / "secrets.key";
  if (!options.github_file.empty()) serving.api.github = github::load_settings(options.github_file);
  if (!options.slurm_file.empty()) serving.slurm = slurm::load_settings(options.slurm_file);
}

void obey(const CLI::App& app, Options& options, Database& database, const std::stop_token& stop) {
  // A backup that is made before an upgrade must not bring the upgrade about.
  if (app.got_subcommand("backup")) return back_up(database, options.backup_file, stop);
  if (app.got_subcommand("restore")) restore(database, options.backup_file, stop);
  migrate(database);
  if (app.got_subcommand("restore")) {
    database.run("retention.renew_files");
  } else if (app.got_subcommand("token")) {
    manage_tokens(database, *app.get_subcommand("token"), options);
  } else if (app.got_subcommand("invite")) {
    fmt::print("{}\n", database.transact(invite_agent, options.invitation, operator_here()));
  } else if (app.got_subcommand("invitations")) {
    manage_invitations(database, *app.get_subcommand("invitations"), options.revoked_invitation);
  } else if (app.got_subcommand("prune")) {
    github::prune_mirrors(options.serving.retention.days_of_files());
    fmt::print("Retention {}.\n", prune(database, options.serving.retention, stop).describe());
  } else if (app.get_subcommands().empty()) {
    serve(database, options.serving, stop);
  }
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
  if (app.get_subcommands().empty()) read_settings(options);
  std::optional<PrivatePostgres> postgres;
  if (options.database.empty()) options.database = postgres.emplace(fleet_home() / "postgres", shutdown.token()).url();
  const auto revive = [&](const std::stop_token& stop) { postgres->revive(stop); };
  const std::jthread minder = postgres ? start_chore("keep Postgres running", Seconds(1), revive) : std::jthread();
  Database database(options.database);
  obey(app, options, database, shutdown.token());
  return 0;
}

}  // namespace
}  // namespace fleet

int main(int argc, char** argv) {
  return fleet::run_daemon(fleet::run, argc, argv);
}
