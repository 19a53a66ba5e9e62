#pragma once

#include "coordinator/github/context.hpp"

namespace fleet::github {

/// Something that GitHub is to be told.
struct Write {
  enum class Kind : std::uint8_t { check, status, comment, reaction };

  Kind kind = Kind::check;
  /// The request's body, as JSON. A check's has all that making the check takes.
  std::string body;
  std::string commit;
  /// A comment's pull request, or a reaction's comment.
  std::int64_t target = 0;
  /// A comment is not worth making for this, but one that exists must not go stale.
  bool only_edit = false;
  FLEET_MEMBERS(kind, body, commit, target, only_edit);
};
constexpr auto enum_names(Write::Kind /*tag*/) {
  return std::array{"check", "status", "comment", "reaction"};
}

/// It is sent once the transaction commits, after the earlier ones about the same commit or comment.
void enqueue(Transaction& transaction, const Repository& repository, const Write& write);

/// Makes the next write that is due. False if there is none, or another coordinator is at it.
bool send_next_write(const Context& context);

}  // namespace fleet::github
