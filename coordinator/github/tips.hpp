#pragma once

#include "coordinator/github/client.hpp"
#include "coordinator/github/job.hpp"

// How things stand on GitHub now. Deliveries come late and out of order, so they are never taken for that.

namespace fleet::github {

struct PullRequest {
  /// Of its head.
  JobSpec spec;
  bool is_open = false;
  bool is_draft = false;
};

PullRequest read_pull_request(Client& client, const Rules& rules, const Repository& repository, std::int64_t number);
/// Whether a push put an untrusted bot's code on a branch, or went to the branch of such a bot's pull request.
bool is_push_of_bot(Client& client, const Rules& rules, const Event& push);
/// Empty if the branch is gone.
std::string read_branch(Client& client, const Repository& repository, const std::string& branch);
/// Throws CallError if GitHub does not say.
bool can_write(Client& client, const Repository& repository, const std::string& login);

}  // namespace fleet::github
