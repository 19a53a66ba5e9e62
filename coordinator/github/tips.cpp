#include "coordinator/github/tips.hpp"

#include <fmt/core.h>

#include "shared/base/json.hpp"

namespace fleet::github {
namespace {

/// The merge queue pushes only what people have let in.
bool is_trusted_bot(const Rules& rules, const std::string& login) {
  return login == "github-merge-queue[bot]" || contains(rules.trusted_bots, lower(login));
}

bool is_opened_by_bot(const Rules& rules, const Json& pull) {
  return text_at(pull, "/user/type") == "Bot" && !is_trusted_bot(rules, text_at(pull, "/user/login"));
}

/// Whether a bot has an open pull request from one of these branches, or from one that they are stacked on.
bool rests_on_bot(Client& client, const Rules& rules, const Repository& repository, Strings branches) {
  const std::string owner = repository.name.substr(0, repository.name.find('/'));
  bool found = false;
  for (std::size_t i = 0; i < branches.size() && !found; ++i) {
    if (branches[i].empty() || branches[i] == repository.default_branch) continue;
    const std::string path = repository.path("/pulls?state=open&head=" + url_encode(owner + ":" + branches[i]));
    client.for_each(&repository, path, [&](const Json& pull) {
      if (number_at(pull, "/head/repo/id") != repository.id) return true;
      append_unique(branches, text_at(pull, "/base/ref"));
      found = is_opened_by_bot(rules, pull);
      return !found;
    });
  }
  return found;
}

}  // namespace

PullRequest read_pull_request(Client& client, const Rules& rules, const Repository& repository, std::int64_t number) {
  const Json pull = client.get(&repository, repository.path(fmt::format("/pulls/{}", number)));
  const std::string target = text_at(pull, "/stack/base/ref");
  JobSpec spec{.trigger = Trigger::pull_request,
               .commit = text_at(pull, "/head/sha"),
               .pull = number,
               .base_branch = target.empty() ? text_at(pull, "/base/ref") : target,
               .trusted = number_at(pull, "/head/repo/id") == repository.id,
               .author = text_at(pull, "/user/login")};
  if (!is_commit_id(spec.commit) || spec.base_branch.empty())
    throw CallError(0, fmt::format("GitHub's pull request {} has no head or base", number));
  if (spec.trusted &&
      (is_opened_by_bot(rules, pull) ||
       rests_on_bot(client, rules, repository, {text_at(pull, "/head/ref"), text_at(pull, "/base/ref")})))
    spec.distrust(Outsider::bot);
  return {spec, text_at(pull, "/state") == "open", pull.value("draft", Json()) == true};
}

bool is_push_of_bot(Client& client, const Rules& rules, const Event& push) {
  // A bot pushes its branch before it opens a pull request.
  return (push.is_from_bot && !is_trusted_bot(rules, push.sender)) ||
         rests_on_bot(client, rules, push.repository, {push.branch});
}

std::string read_branch(Client& client, const Repository& repository, const std::string& branch) {
  std::string path = "/git/ref/heads";
  for (const auto& part : split(branch, '/')) path += "/" + url_encode(part);
  const std::string commit = text_at(client.find(&repository, repository.path(path)), "/object/sha");
  return is_commit_id(commit) ? commit : "";
}

bool can_write(Client& client, const Repository& repository, const std::string& login) {
  // Only a 404 means no. A token that was just made can get 401 or 403, and the delivery is then tried again.
  const Json access = client.find(&repository, repository.path("/collaborators/" + url_encode(login) + "/permission"));
  return contains({"admin", "write"}, text_at(access, "/permission"));
}

}  // namespace fleet::github
