#pragma once

#include <array>
#include <optional>

#include "shared/base/json_fwd.hpp"
#include "shared/base/text.hpp"

namespace fleet::github {

struct Repository {
  std::int64_t id = 0;
  /// "owner/name"
  std::string name;
  std::string default_branch;
  /// 0 where it is unknown, or there is no App.
  std::int64_t installation = 0;

  /// A path of the API.
  std::string path(const std::string& rest = "") const { return "/repos/" + name + rest; }
  FLEET_MEMBERS(id, name, default_branch, installation);
};

/// From GitHub's own form. Throws InputError.
Repository parse_repository(const Json& repository);

/// What matters of a delivery. Most events only say where to look: GitHub is then asked how things stand now.
struct Event {
  enum class Kind : std::uint8_t { pull_request, push, group_made, group_destroyed, command, button, suite, nightly };

  Kind kind = Kind::push;
  Repository repository;
  std::string sender;
  std::int64_t pull = 0;
  /// Without "refs/heads/".
  std::string branch;
  std::string commit;
  std::string base_branch;
  std::string base_commit;
  /// What follows "/fleet" in a comment, or a button's identifier.
  Strings words;
  std::int64_t comment = 0;
  std::string external_id;
  /// When a comment was, as GitHub writes times.
  std::string written_at;
  /// Its sender is a token of ours that has the role, and no GitHub account.
  bool is_authorised = false;
  /// Only set for a push.
  bool is_from_bot = false;
  FLEET_MEMBERS(kind, repository, sender, pull, branch, commit, base_branch, base_commit, words, comment, external_id,
                written_at, is_authorised, is_from_bot);
};
constexpr auto enum_names(Event::Kind /*tag*/) {
  return std::array{"pull_request", "push", "group_made", "group_destroyed", "command", "button", "suite", "nightly"};
}
FLEET_DECLARE_JSON(Event);

/// Begins our own comment.
constexpr std::string_view kCommentMarker = "<!-- gpufleet";

/// Whether such a delivery could call for anything.
bool is_of_interest(std::string_view event, std::string_view action);
/// Nothing for one that calls for nothing. Throws InputError for a payload that lacks what its event needs.
std::optional<Event> parse_event(std::string_view event, const Json& payload);

/// The value at a JSON pointer, or an empty one if it is missing, null or of another type.
std::string text_at(const Json& json, const char* pointer);
std::int64_t number_at(const Json& json, const char* pointer);
bool is_commit_id(std::string_view text);

}  // namespace fleet::github
