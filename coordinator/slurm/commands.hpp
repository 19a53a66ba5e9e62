#pragma once

#include <map>
#include <optional>

#include "coordinator/slurm/settings.hpp"

namespace fleet::slurm {

/// One of Slurm's programs failed.
class CommandError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct QueuedJob {
  std::int64_t id = 0;
  bool is_pending = false;
  /// Why it is pending.
  std::string reason;
};

/// The file on its node that a job writes to; nothing if the kind's options choose one. Slurm's own choice lies in the
/// coordinator's folder, and it fails the job where the node cannot write there.
std::optional<std::string> default_output(const Kind& kind, const std::string& agent);
std::string job_script(const Settings& settings, const Kind& kind, const std::string& invitation);

/// Returns the job's id.
std::int64_t submit_job(const Kind& kind, const std::string& agent, const std::string& script,
                        const std::stop_token& stop);
/// This user's jobs that have not ended, by the names of their agents.
std::map<std::string, QueuedJob> list_jobs(const std::stop_token& stop);
void cancel_job(std::int64_t id, const std::stop_token& stop);

}  // namespace fleet::slurm
