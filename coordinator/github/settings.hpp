#pragma once

#include <optional>

#include "shared/base/files.hpp"
#include "shared/base/members.hpp"
#include "shared/base/text.hpp"
#include "shared/base/time.hpp"

namespace fleet::github {

FLEET_ENUM(Trigger, pull_request, merge_group, push, nightly);

/// What the coordinator's owner decides for some repositories. Nothing in a commit can change it.
struct Rules {
  /// A glob of "owner/name", in lower case.
  std::string name;
  /// From the top of the repository. Empty: fleet.toml, else gpuemu.toml.
  std::string config;
  std::string pool;
  /// Globs of the branches whose pushes run. Unset: the default branch.
  std::optional<Strings> branches;
  Strings pull_request_bases{"**"};
  bool drafts = false;
  bool forks = true;
  /// Logins in lower case, such as "renovate[bot]", whose code is trusted as a writer's is.
  Strings trusted_bots;
  std::vector<Trigger> quick;
  /// Since midnight, UTC.
  std::optional<std::chrono::minutes> nightly;
  /// Servers other than GitHub that submodules may come from.
  Strings submodule_urls;
  /// Globs of the repositories, in lower case, that may be fetched as submodules with our credential.
  Strings private_submodules;

  bool names_one_repository() const { return name.find_first_of("*?[") == std::string::npos; }
};

struct Settings {
  /// Where GitHub and people reach the coordinator.
  std::string public_url;
  std::string url = "https://github.com";
  std::string api_url;
  std::string api_version = "2022-11-28";
  std::string webhook_secret;
  /// Either these two, or the token.
  std::int64_t app_id = 0;
  std::string private_key;
  std::string token;
  std::string check_name = "gpufleet";
  Seconds write_interval{1};
  /// The first wait after a failure. GitHub gives up on a request after 10 s, so by then a write has landed or never
  /// will.
  Seconds retry_interval{15};
  Seconds recovery_interval{300};
  std::vector<Rules> repositories;

  bool is_app() const { return app_id != 0; }
  std::string webhook_url() const { return public_url + "/api/v1/github/webhook"; }
  /// The first that match; null if the repository is not served.
  const Rules* rules_for(std::string_view repository) const;
  /// How long to wait after so many failures.
  Seconds backoff(int failures) const;
};

/// That of github.com, of a ghe.com subdomain, or of an Enterprise Server.
std::string api_url_of(const std::string& url);
/// Throws InputError naming the file and line.
Settings load_settings(const fs::path& file);

}  // namespace fleet::github
