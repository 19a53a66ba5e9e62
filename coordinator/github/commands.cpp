#include "coordinator/github/commands.hpp"

#include <fmt/core.h>

namespace fleet::github {
namespace {

constexpr std::size_t kShortestCommit = 7;

std::optional<std::string> give_consent(Scope& scope, const Strings& words, const std::string& login) {
  const std::string& head = scope.current().commit;
  const bool approves = words.front() == "approve";
  // A commit with a chosen short id takes minutes to make, so an approval needs all of it.
  const std::size_t least = approves ? head.size() : kShortestCommit;
  const Trigger trigger = scope.current().trigger;
  if (trigger != Trigger::pull_request && (!approves || trigger != Trigger::push))
    return "only a pull request's commit takes that";
  if (words.size() < 2 || words[1].size() < least)
    return fmt::format("name the commit in full: /fleet {} {}", words.front(), head);
  if (!head.starts_with(words[1]))
    return fmt::format("{} is not the head of this pull request, which is now {}", words[1], head);
  if (approves) scope.approve(login);
  if (!approves && !scope.accept(login)) return "this commit has shown no regression to accept";
  return std::nullopt;
}

}  // namespace

std::optional<std::string> obey(Scope& scope, const Strings& words, const std::string& login) {
  const std::string verb = words.empty() ? "" : words.front();
  if (verb == "approve" || verb == "accept") return give_consent(scope, words, login);
  if (verb == "cancel") return scope.cancel_for(login) ? std::nullopt : std::optional("nothing is running");
  if (verb != "run" && verb != "rerun")
    return unknown_name("command", verb, {"run", "rerun", "cancel", "approve", "accept"});
  const bool thorough = words == Strings{"run", "thorough"};
  if (words.size() > 1 && !thorough) return "the forms are /fleet run, /fleet run thorough and /fleet rerun";

  const Job* job = scope.current_job();
  if (job != nullptr && job->ending && job->ending->kind == Ending::Kind::needs_approval)
    return "this commit must be approved first";
  if (verb == "rerun" && job != nullptr && job->announced != CheckStatus::completed) return "it is still running";
  verb == "run" ? scope.start_job(login, thorough) : scope.rerun(login);
  return std::nullopt;
}

}  // namespace fleet::github
