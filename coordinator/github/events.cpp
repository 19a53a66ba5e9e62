#include "coordinator/github/events.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "shared/base/json.hpp"

namespace fleet::github {
namespace {

using Kind = Event::Kind;

constexpr std::string_view kBranches = "refs/heads/";
constexpr std::string_view kNoBreakSpace = "\u00A0";
constexpr std::string_view kQueueBranches = "gh-readonly-queue/";

const Json& value_at(const Json& json, const char* pointer) {
  static const Json missing;
  const Json::json_pointer place(pointer);
  return json.contains(place) ? json.at(place) : missing;
}

/// Empty for a tag.
std::string branch_of(const std::string& ref) {
  return ref.starts_with(kBranches) ? ref.substr(kBranches.size()) : "";
}

std::string commit_at(const Json& payload, const char* pointer) {
  std::string commit = text_at(payload, pointer);
  if (!is_commit_id(commit)) throw InputError(fmt::format("the payload has no commit at {}", pointer));
  return commit;
}

/// `fence` opened the code block that we are in, if any. Only a line of as many of its signs, or more, closes it.
void follow_fence(std::string_view line, std::string& fence) {
  if (!line.starts_with("```") && !line.starts_with("~~~")) return;
  const std::string_view signs = line.substr(0, line.find_first_not_of(line.front()));
  if (fence.empty()) {
    fence = signs;
  } else if (signs == line && signs.starts_with(fence)) {
    fence.clear();
  }
}

/// The first line that begins with it, outside code blocks and HTML comments. A quoted line begins otherwise.
std::optional<Strings> find_command(const std::string& body) {
  std::string fence;
  bool in_comment = false;
  for (std::string& line : split(decode_text_file(body), '\n')) {
    for (std::size_t at = 0; (at = line.find(kNoBreakSpace, at)) != std::string::npos;)
      line.replace(at, kNoBreakSpace.size(), " ");
    follow_fence(trim(line), fence);
    if (line.find("<!--") != std::string::npos) in_comment = true;
    if (line.find("-->") != std::string::npos) in_comment = false;
    if (!fence.empty() || in_comment || line.starts_with("    ") || line.starts_with('\t')) continue;
    if (!lower(trim(line)).starts_with("/fleet")) continue;
    std::ranges::replace_if(line, [](char c) { return c == '\t' || c == '`'; }, ' ');
    const Strings words = split(lower(line.substr(0, 300)), ' ');
    if (!words.empty() && words.front() == "/fleet") return Strings(words.begin() + 1, words.end());
  }
  return std::nullopt;
}

std::optional<Event> parse_comment(const Json& payload) {
  const std::string body = text_at(payload, "/comment/body");
  const auto words = body.starts_with(kCommentMarker) ? std::nullopt : find_command(body);
  if (!words || !value_at(payload, "/issue/pull_request").is_object() ||
      text_at(payload, "/comment/user/type") == "Bot")
    return std::nullopt;
  return Event{.kind = Kind::command,
               .sender = text_at(payload, "/comment/user/login"),
               .pull = number_at(payload, "/issue/number"),
               .words = *words,
               .comment = number_at(payload, "/comment/id"),
               .written_at = text_at(payload, "/comment/created_at")};
}

std::optional<Event> parse_merge_group(const Json& payload, const std::string& action) {
  const std::string branch = branch_of(text_at(payload, "/merge_group/head_ref"));
  // "gh-readonly-queue/main/pr-104-<commit>"
  const Strings last = split(branch.substr(branch.rfind('/') + 1), '-');
  return Event{.kind = action == "destroyed" ? Kind::group_destroyed : Kind::group_made,
               .pull = last.size() > 1 ? parse_integer(last[1]).value_or(0) : 0,
               .branch = branch,
               .commit = commit_at(payload, "/merge_group/head_sha"),
               .base_branch = branch_of(text_at(payload, "/merge_group/base_ref")),
               .base_commit = commit_at(payload, "/merge_group/base_sha")};
}

std::optional<Event> parse_particulars(std::string_view event, const std::string& action, const Json& payload) {
  const std::string sender = text_at(payload, "/sender/login");
  if (event == "issue_comment") return parse_comment(payload);
  if (event == "merge_group") return parse_merge_group(payload, action);
  if (event == "check_suite")
    return Event{.kind = Kind::suite, .sender = sender, .commit = commit_at(payload, "/check_suite/head_sha")};
  if (event == "check_run") {
    return Event{.kind = Kind::button,
                 .sender = sender,
                 .words = {action == "rerequested" ? "rerun" : text_at(payload, "/requested_action/identifier")},
                 .external_id = text_at(payload, "/check_run/external_id")};
  }
  if (event == "pull_request") {
    if (action == "edited" && value_at(payload, "/changes/base").is_null()) return std::nullopt;
    return Event{.kind = Kind::pull_request,
                 .pull = number_at(payload, "/pull_request/number"),
                 .commit = commit_at(payload, "/pull_request/head/sha")};
  }
  const std::string branch = branch_of(text_at(payload, "/ref"));
  if (branch.empty() || branch.starts_with(kQueueBranches)) return std::nullopt;
  return Event{.kind = Kind::push,
               .sender = sender,
               .branch = branch,
               .commit = value_at(payload, "/deleted") == true ? "" : commit_at(payload, "/after"),
               .is_from_bot = text_at(payload, "/sender/type") == "Bot"};
}

}  // namespace

FLEET_DEFINE_JSON(Event);

Repository parse_repository(const Json& repository) {
  Repository parsed{number_at(repository, "/id"), text_at(repository, "/full_name"),
                    text_at(repository, "/default_branch")};
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.' || c == '/';
  };
  const Strings parts = split(parsed.name, '/');
  if (parsed.id <= 0 || parts.size() != 2 || contains(parts, "..") || !std::ranges::all_of(parsed.name, is_plain))
    throw InputError("the payload names no repository");
  return parsed;
}

bool is_of_interest(std::string_view event, std::string_view action) {
  static const std::map<std::string_view, Strings> actions{
      {"push", {""}},
      {"pull_request", {"opened", "reopened", "synchronize", "ready_for_review", "edited", "stacked", "closed"}},
      {"merge_group", {"checks_requested", "destroyed"}},
      {"check_run", {"rerequested", "requested_action"}},
      {"check_suite", {"rerequested"}},
      {"issue_comment", {"created"}}};
  return actions.contains(event) && contains(actions.at(event), action);
}

std::optional<Event> parse_event(std::string_view event, const Json& payload) {
  const std::string action = text_at(payload, "/action");
  std::optional<Event> parsed =
      is_of_interest(event, action) ? parse_particulars(event, action, payload) : std::nullopt;
  if (!parsed) return parsed;
  parsed->repository = parse_repository(value_at(payload, "/repository"));
  parsed->repository.installation = number_at(payload, "/installation/id");
  return parsed;
}

std::string text_at(const Json& json, const char* pointer) {
  const Json& value = value_at(json, pointer);
  return value.is_string() ? storable(value.get_ref<const std::string&>()) : "";
}

std::int64_t number_at(const Json& json, const char* pointer) {
  const Json& value = value_at(json, pointer);
  return value.is_number_integer() ? value.get<std::int64_t>() : 0;
}

bool is_commit_id(std::string_view text) {
  return text.size() == 40 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace fleet::github
