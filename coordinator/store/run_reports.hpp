#pragma once

#include <optional>
#include <string>
#include <vector>

#include "coordinator/db/database.hpp"
#include "shared/protocol/runs.hpp"

namespace fleet {

[[noreturn]] void throw_no_such_run(std::int64_t id);
struct RunHome {
  std::string project;
  std::string pool;
};
RunHome require_run(Transaction& transaction, std::int64_t id);
/// Throws a 410 if retention has thinned the run, and otherwise keeps it from doing so within the transaction.
void require_files(Transaction& transaction, std::int64_t run);

/// Without its cells.
RunReport load_summary(Transaction& transaction, std::int64_t id, double no_agent_timeout);
/// With the cells that changed after a revision; 0 gives them all.
RunReport load_run(Transaction& transaction, std::int64_t id, std::int64_t after, double no_agent_timeout);
std::vector<CellReport> load_cells(Transaction& transaction, std::int64_t run, std::int64_t after,
                                   std::optional<std::int64_t> only = std::nullopt);
/// load_run() in JSON, which holds few cells in memory at a time.
std::string write_run(Transaction& transaction, const RunReport& summary, std::int64_t after, TestDetail detail);

struct RunFilter {
  std::int64_t before = 0;
  std::int64_t limit = 1;
  std::optional<std::string> project;
  std::optional<std::string> repository;
  std::optional<std::string> branch;
  std::optional<std::int64_t> pull;
  std::optional<RunStatus> status;
};

/// The newest first, without their cells.
std::vector<RunReport> list_runs(Transaction& transaction, const RunFilter& filter);

struct LogFilter {
  std::optional<std::string> op;
  std::optional<std::string> dtype;
  std::optional<std::string> arch;
  std::int64_t after_attempt = 0;
};

/// One page, in the order of the attempts' ids.
std::vector<AttemptLog> load_logs(Transaction& transaction, std::int64_t run, const LogFilter& filter);

}  // namespace fleet
