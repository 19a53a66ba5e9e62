#include "coordinator/github/submodules.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "coordinator/github/signing.hpp"
#include "shared/base/error.hpp"
#include "shared/base/glob.hpp"

namespace fleet::github {
namespace {

bool is_under(const std::string& url, const std::string& prefix) {
  return lower(url).starts_with(lower(prefix) + "/");
}

/// SSH's user is the subdomain on ghe.com, and "org-ID" where an organization signs its members' keys.
std::string with_git_as_user(const std::string& url) {
  const std::string scheme = url.starts_with("ssh://") ? "ssh://" : "";
  const std::size_t end = url.find_first_of("@:/", scheme.size());
  return end != std::string::npos && url[end] == '@' ? scheme + "git" + url.substr(end) : url;
}

std::string as_https(const std::string& url, const std::string& parent, const std::string& github) {
  if (url.starts_with("./") || url.starts_with("../"))
    return origin_of(parent) + (fs::path(parent.substr(origin_of(parent).size())) / url).lexically_normal().string();
  const std::string authority = github.substr(github.find("//") + 2);
  const std::string host = authority.substr(0, authority.find(':'));
  const std::string usual = with_git_as_user(url);
  for (const std::string& form :
       {"git@" + host + ":", "ssh://git@" + host + "/", "git://" + host + "/", "http://" + authority + "/"}) {
    if (usual.starts_with(form)) return github + "/" + usual.substr(form.size());
  }
  return url;
}

}  // namespace

std::string resolve_submodule_url(const std::string& url, const std::string& parent, const std::string& github,
                                  const Strings& others) {
  std::string resolved = as_https(url, parent, github);
  while (resolved.ends_with('/')) resolved.pop_back();
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("-._~+/:").find(static_cast<char>(c)) != std::string_view::npos;
  };
  const bool is_allowed = is_under(resolved, github) || std::ranges::any_of(others, [&](const std::string& other) {
                            return is_under(resolved, other);
                          });
  if (!is_allowed || !std::ranges::all_of(resolved, is_plain) || contains(split(resolved, '/'), "..")) {
    throw InputError(fmt::format("the submodule at {} is neither on {} nor under the coordinator's 'submodule_urls'",
                                 abridged(url, 300), github));
  }
  return resolved;
}

Mirror Remotes::open_repository() {
  return open(fmt::format("{}/{}.git", context_.settings.url, repository_.name));
}

Mirror Remotes::open_submodule(const std::string& url, const Mirror& parent) {
  return open(resolve_submodule_url(url, parent.url(), context_.settings.url, rules_.submodule_urls));
}

bool Remotes::may_use_credential(const std::string& url) const {
  if (!is_under(url, context_.settings.url)) return false;
  std::string name = lower(url.substr(context_.settings.url.size() + 1));
  if (name.ends_with(".git")) name.resize(name.size() - 4);
  return name == lower(repository_.name) || matches_any_glob(rules_.private_submodules, name);
}

Mirror Remotes::open(const std::string& url) {
  if (trusts_ && may_use_credential(url)) authorized_.insert(url);
  if (!authorized_.contains(url)) return {url, nullptr, context_.stop};
  return {url, [this] { return authorization_for_git(context_.client.token_for(repository_)); }, context_.stop};
}

}  // namespace fleet::github
