#pragma once

#include "coordinator/github/context.hpp"

// Deliveries that no webhook brings.

namespace fleet::github {

/// Once in each `recovery_interval`, fetches the deliveries that never reached a coordinator from GitHub's log of them.
void recover_deliveries(const Context& context);

/// Stores a delivery for each repository whose nightly time has come round. One that was slept through is made up for.
void schedule_nightly_runs(const Context& context);

/// The API path of the webhook that leads here, for a repository that has no App; empty if there is none.
std::string find_webhook(Client& client, const Settings& settings, const Repository& repository);

}  // namespace fleet::github
