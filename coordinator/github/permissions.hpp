#pragma once

#include "shared/base/environment.hpp"
#include "shared/base/text.hpp"

namespace fleet::github {

/// "read" or "write", by permission. Issues are read only so that comments are delivered.
inline Variables needed_permissions() {
  return {{"checks", "write"},      {"contents", "read"}, {"issues", "read"},
          {"merge_queues", "read"}, {"metadata", "read"}, {"pull_requests", "write"}};
}

/// An App that may write checks gets their events without subscribing.
inline Strings needed_events() {
  return {"issue_comment", "merge_group", "pull_request", "push"};
}

}  // namespace fleet::github
