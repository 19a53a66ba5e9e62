#include "coordinator/github/health.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/github/catch_up.hpp"
#include "coordinator/github/permissions.hpp"
#include "shared/base/json.hpp"

namespace fleet::github {
namespace {

constexpr double kLongWait = 300;
constexpr Seconds kTokenLag{5};

/// Of an App, or of an installation, whose owner must agree to each permission that the App adds.
Strings find_lacks(const Json& holder) {
  Strings lacks;
  for (const auto& [permission, level] : needed_permissions()) {
    const std::string held = text_at(holder, ("/permissions/" + permission).c_str());
    if (held != level && held != "write" && held != "admin")
      lacks.push_back(fmt::format("the permission {}: {}", permission, level));
  }
  for (const auto& event : needed_events()) {
    if (!contains(holder.value("events", Strings{}), event)) lacks.push_back("the event " + event);
  }
  if (!text_at(holder, "/suspended_at").empty()) lacks.emplace_back("its owner's leave, since it is suspended");
  return lacks;
}

HealthCheck judge(const std::string& name, const Json& holder, const std::string& if_fine) {
  const Strings lacks = find_lacks(holder);
  return lacks.empty() ? HealthCheck{name, Health::ok, if_fine}
                       : HealthCheck{name, Health::problem, "it lacks " + join(lacks)};
}

class Examination {
 public:
  Examination(const Settings& settings, Database& database)
      : settings_(settings), database_(database), client_(settings, database, {}) {}

  HealthChecks run() {
    attempt("GitHub", [&] { settings_.is_app() ? examine_app() : examine_token(); });
    if (checks_.front().name != "GitHub") {
      for (const Repository& repository : list_repositories(database_, settings_))
        attempt("GitHub " + repository.name,
                [&] { settings_.is_app() ? examine_installation(repository) : examine_access(repository); });
    }
    examine_queues();
    return checks_;
  }

 private:
  void attempt(const std::string& name, const std::function<void()>& examine) {
    try {
      examine();
    } catch (const CallError& error) {
      checks_.push_back({name, Health::problem, error.what()});
    }
  }

  void examine_app() {
    const Json app = client_.get(nullptr, "/app");
    checks_.push_back(
        judge("GitHub App", app, fmt::format("'{}' has every permission and event", text_at(app, "/slug"))));
    const std::string url = text_at(client_.get(nullptr, "/app/hook/config"), "/url");
    checks_.push_back(url == settings_.webhook_url()
                          ? HealthCheck{"GitHub webhook", Health::ok, url}
                          : HealthCheck{"GitHub webhook", Health::warning,
                                        fmt::format("it goes to '{}', and not to {}", url, settings_.webhook_url())});
  }

  void examine_installation(const Repository& repository) {
    const Json installation = client_.find(nullptr, repository.path("/installation"));
    const std::string name = "GitHub " + repository.name;
    const HealthCheck check = installation.is_null()
                                  ? HealthCheck{name, Health::problem, "the App is not installed there"}
                                  : judge(name, installation, "the App is installed");
    // A table for all of an owner's repositories matches any new name there, which saves a token for each.
    const Rules* rules = settings_.rules_for(repository.name);
    const bool takes_any_name =
        rules != nullptr && rules->name == lower(text_at(installation, "/account/login")) + "/*";
    checks_.push_back(check.status != Health::ok || takes_any_name
                          ? check
                          : find_renaming(repository, read_as_installation(repository)).value_or(check));
  }

  /// The token is made for this call, and GitHub can refuse one in its first seconds.
  Json read_as_installation(const Repository& repository) {
    try {
      return client_.get(&repository, repository.path());
    } catch (const CallError& error) {
      if (error.is_transient() || (error.status() != 401 && error.status() != 403)) throw;
      sleep_for(std::min(settings_.retry_interval, kTokenLag), {});
      return client_.get(&repository, repository.path());
    }
  }

  /// GitHub answers to an old name as well, but its events bear the new one.
  std::optional<HealthCheck> find_renaming(const Repository& repository, const Json& described) const {
    const std::string now = text_at(described, "/full_name");
    const Rules* rules = settings_.rules_for(now);
    if (rules == settings_.rules_for(repository.name)) return std::nullopt;
    return HealthCheck{
        "GitHub " + repository.name, Health::problem,
        fmt::format("it is now {}, so {}; change its name in [[repositories]]", now,
                    rules == nullptr ? "its events are ignored" : "the rules of '" + rules->name + "' hold")};
  }

  void examine_token() {
    const std::string login = text_at(client_.get(nullptr, "/user"), "/login");
    checks_.push_back(
        {"GitHub token", Health::ok, fmt::format("it is {}'s; it sets commit statuses, and cannot annotate", login)});
  }

  void examine_access(const Repository& repository) {
    const std::string name = "GitHub " + repository.name;
    const Json described = client_.get(nullptr, repository.path());
    if (const auto renaming = find_renaming(repository, described)) {
      checks_.push_back(*renaming);
      return;
    }
    if (described.value("/permissions/push"_json_pointer, Json()) != true) {
      checks_.push_back({name, Health::problem, "the token's owner cannot push there, and so cannot set a status"});
      return;
    }
    try {
      const bool has_webhook = !find_webhook(client_, settings_, repository).empty();
      checks_.push_back(
          {name, has_webhook ? Health::ok : Health::warning,
           (has_webhook ? "a webhook leads to " : "none of its own webhooks leads to ") + settings_.webhook_url()});
    } catch (const CallError&) {
      checks_.push_back(
          {name, Health::warning, "the token cannot read its webhooks, so missed deliveries are not recovered"});
    }
  }

  void examine_queues() {
    database_.transact([&](Transaction& transaction) {
      const Row inbox = transaction.run("deliveries.trouble").front();
      const Row outbox = transaction.run("outbox.trouble").front();
      const std::string error = outbox.text("error").empty() ? inbox.text("error") : outbox.text("error");
      checks_.push_back(
          {"GitHub queues", error.empty() && inbox.real("seconds") < kLongWait ? Health::ok : Health::warning,
           fmt::format("{} in and {} out are waiting; {} given up in the last day{}", inbox.text("waiting"),
                       outbox.text("waiting"), inbox.count("abandoned") + outbox.count("abandoned"),
                       error.empty() ? "" : "; " + error)});
    });
  }

  const Settings& settings_;
  Database& database_;
  Client client_;
  HealthChecks checks_;
};

}  // namespace

HealthChecks check_health(const Settings& settings, Database& database) {
  return Examination(settings, database).run();
}

}  // namespace fleet::github
