#pragma once

#include "coordinator/github/job.hpp"
#include "coordinator/github/mirror.hpp"

namespace fleet::github {

/// A job cannot start before another has ended.
class NotYet : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What a merge group is compared with. A queue may merge the entries ahead on this one's check alone, so that is
/// `merged`, where it parts from its target branch. Accepted regressions are the exception: one ahead must not count
/// against this group, and its own must not cover those ahead. There a group ahead that has passed is the base.
/// Throws NotYet while that group is under way.
std::string choose_queue_base(Database& database, const Mirror& mirror, const Job& job, const std::string& merged);

}  // namespace fleet::github
