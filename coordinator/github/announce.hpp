#pragma once

#include "coordinator/github/context.hpp"
#include "coordinator/github/job.hpp"

namespace fleet::github {

/// Saves a job, and puts in the outbox whatever GitHub has not been told of it.
void announce_job(Transaction& transaction, const Settings& settings, Job& job);
/// Saves a pull request's latest job, and has its comment written again.
void announce_comment(Transaction& transaction, const Settings& settings, const Job& job);
/// Announces the jobs whose runs have begun or ended. False if there were none.
bool announce_progress(const Context& context);

}  // namespace fleet::github
