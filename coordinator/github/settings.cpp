#include "coordinator/github/settings.hpp"

#include <fmt/core.h>

#include <cmath>

#include "coordinator/github/signing.hpp"
#include "shared/base/glob.hpp"
#include "shared/config/limits.hpp"
#include "shared/config/reader.hpp"
#include "shared/http/transport.hpp"

namespace fleet::github {
namespace {

std::string as_url(const Node& node) {
  const std::string text = as_string(node);
  return located(node, [&] { return require_url("'" + node.key + "'", text); });
}

std::string as_secret(const Node& node, const fs::path& folder) {
  try {
    std::string secret(trim(decode_text_file(read_file(folder / as_string(node)))));
    if (secret.empty()) node.fail(fmt::format("the file '{}' is empty", node.text));
    return secret;
  } catch (const std::system_error& error) {
    node.fail(error.what());
  }
}

std::chrono::minutes as_time_of_day(const Node& node) {
  const Strings parts = node.kind == Node::Kind::string ? split(node.text, ':') : Strings{};
  const std::int64_t hours = parts.size() == 2 ? parse_integer(parts[0]).value_or(-1) : -1;
  const std::int64_t minutes = parts.size() == 2 ? parse_integer(parts[1]).value_or(-1) : -1;
  if (hours < 0 || hours > 23 || minutes < 0 || minutes > 59)
    node.fail("'nightly' must be a time in UTC, in quotes, such as \"02:30\"");
  return std::chrono::minutes((60 * hours) + minutes);
}

std::string as_path_in_repository(const Node& node) {
  const fs::path path = fs::path(as_name(node)).lexically_normal();
  if (path.is_absolute() || *path.begin() == ".." || path.extension() != ".toml")
    node.fail("'config' must be the path of a .toml file, from the top of the repository");
  return path;
}

std::string as_repository(const Node& node, const std::string& text) {
  std::string name = lower(text);
  if (split(name, '/').size() != 2 || name.find_first_of(": ") != std::string::npos || name.starts_with('!'))
    node.fail("a repository must be OWNER/REPOSITORY, or a glob such as OWNER/*");
  if (name.ends_with(".git")) name.resize(name.size() - 4);
  return name;
}

std::string as_branch(const Node& node, const std::string& text) {
  constexpr std::string_view kPrefix = "refs/heads/";
  if (text.empty()) node.fail("a branch's glob cannot be empty");
  return text.substr(text.starts_with(kPrefix) ? kPrefix.size() : 0);
}

/// A reader of a list of globs, which keeps their order, their repeats and their negations.
auto globs_of(std::string (*convert)(const Node&, const std::string&)) {
  return [convert](const Node& list) {
    Strings globs;
    for (const Node& item : as_items(list)) {
      const auto [sign, pattern] = split_negation(as_string(item));
      globs.push_back(sign + convert(item, pattern));
    }
    return globs;
  };
}

std::string as_bot(const Node& node) {
  const std::string login = lower(as_name(node));
  const std::string name = login.ends_with("[bot]") ? login.substr(0, login.rfind('[')) : login;
  if (name.empty() || name.find_first_of("*?![]/@ ") != std::string::npos)
    node.fail("a bot must be given by its login, such as \"dependabot[bot]\"");
  return name + "[bot]";
}

Rules as_rules(const Node& node) {
  const Table table(&node, "[[repositories]]",
                    {"name", "config", "pool", "branches", "pull_request_bases", "drafts", "forks", "quick", "nightly",
                     "submodule_urls", "private_submodules", "trusted_bots"});
  const Node& name = table.require("name");
  Rules rules{.name = as_repository(name, as_name(name))};
  table.read("config", rules.config, as_path_in_repository);
  table.read("pool", rules.pool, as_name);
  table.read("branches", rules.branches, globs_of(as_branch));
  table.read("pull_request_bases", rules.pull_request_bases, globs_of(as_branch));
  table.read("drafts", rules.drafts, as_boolean);
  table.read("forks", rules.forks, as_boolean);
  table.read("quick", rules.quick, [](const Node& list) {
    return as_set(list, [](const Node& item) { return as_enum<Trigger>(item, "trigger"); });
  });
  table.read("nightly", rules.nightly, as_time_of_day);
  table.read("submodule_urls", rules.submodule_urls, [](const Node& list) { return as_set(list, as_url); });
  table.read("private_submodules", rules.private_submodules, globs_of(as_repository));
  table.read("trusted_bots", rules.trusted_bots, [](const Node& list) { return as_set(list, as_bot); });
  return rules;
}

void read_credentials(const Table& table, const fs::path& folder, Settings& settings) {
  settings.webhook_secret = as_secret(table.require("webhook_secret_file"), folder);
  if (const Node* token = table.find("token_file")) {
    if (table.find("app_id") != nullptr) token->fail("give 'app_id' or 'token_file', not both");
    const std::string text = as_secret(*token, folder);
    settings.token = located(*token, [&] { return require_token("the token", text); });
    return;
  }
  settings.app_id = as_integer(table.require("app_id"), 1, std::numeric_limits<std::int64_t>::max());
  const Node& key = table.require("private_key_file");
  settings.private_key = as_secret(key, folder);
  located(key, [&] { return make_app_token(settings.app_id, settings.private_key); });
}

}  // namespace

const Rules* Settings::rules_for(std::string_view repository) const {
  const auto found = std::ranges::find_if(
      repositories, [&](const Rules& rules) { return matches_glob(rules.name, lower(repository)); });
  return found != repositories.end() ? &*found : nullptr;
}

Seconds Settings::backoff(int failures) const {
  return std::min(retry_interval * std::exp2(std::min(failures, 16)), std::max(retry_interval, Seconds(1800)));
}

std::string api_url_of(const std::string& url) {
  if (url != "https://github.com" && !url.ends_with(".ghe.com")) return url + "/api/v3";
  return "https://api." + url.substr(url.find("//") + 2);
}

Settings load_settings(const fs::path& file) {
  if (!fs::is_regular_file(file)) throw InputError(fmt::format("the GitHub settings {} are not a file", file.string()));
  const Node document = parse_document(read_config_file(file), file);
  const Table table(
      &document, "the GitHub settings",
      {"public_url", "url", "api_url", "api_version", "webhook_secret_file", "app_id", "private_key_file", "token_file",
       "check_name", "write_interval", "retry_interval", "recovery_interval", "repositories"});
  const auto as_interval = [](const Node& node) { return Seconds(as_seconds(node)); };
  Settings settings{.public_url = as_url(table.require("public_url"))};
  table.read("url", settings.url, as_url);
  settings.api_url = api_url_of(settings.url);
  table.read("api_url", settings.api_url, as_url);
  table.read("api_version", settings.api_version, as_name);
  table.read("check_name", settings.check_name, as_name);
  table.read("write_interval", settings.write_interval, as_interval);
  table.read("retry_interval", settings.retry_interval, as_interval);
  table.read("recovery_interval", settings.recovery_interval, as_interval);
  read_credentials(table, fs::absolute(file).parent_path(), settings);
  const Node& repositories = table.require("repositories");
  if (repositories.kind != Node::Kind::array || repositories.children.empty())
    repositories.fail("'repositories' must be a list of tables, each headed [[repositories]]");
  for (const Node& entry : repositories.children) settings.repositories.push_back(as_rules(entry));
  return settings;
}

}  // namespace fleet::github
