#pragma once

#include <optional>
#include <string>
#include <vector>

#include "coordinator/db/database.hpp"
#include "coordinator/schedule/fleet.hpp"

namespace fleet {

struct OpenAttempt {
  std::int64_t id = 0;
  std::int64_t cell = 0;
  /// The cell that this one is a part of, or else itself.
  std::int64_t whole = 0;
  bool started = false;
  Whereabouts where;
  /// Where the cell's earlier attempts met a machine's fault.
  std::vector<Site> faults;

  bool is_part() const { return cell != whole; }
};

/// Every change to a run's cells, shards and attempts goes through this, under the lock on the run's row. That one
/// lock is what makes `parallel_jobs` hold and a cell settle once, however many coordinators there are.
/// An agent's row is always locked before a run's.
///
///     queued --start--> running --report--> result
///        ^                 |
///        '--release, fault-'   (the last fault allowed makes it an error)
class LockedRun {
 public:
  /// Throws a 404 if there is no such run.
  LockedRun(Transaction& transaction, std::int64_t id);

  std::int64_t id() const { return id_; }
  /// The revision that this change will have.
  std::int64_t revision() const { return row_.integer("revision") + 1; }
  const std::string& project() const { return row_.text("project"); }
  const std::string& pool() const { return row_.text("pool"); }
  bool trusted() const { return row_.boolean("trusted"); }
  std::optional<int> parallel_jobs() const;
  /// Whether a failure blocks nothing, since the base has it too.
  bool excuses(const CellResult& result) const;
  bool finished() const { return row_.boolean("finished"); }
  bool builds() const { return row_.boolean("builds"); }

  std::vector<OpenAttempt> open_attempts(std::int64_t shard);
  void start(OpenAttempt& attempt);
  void report(const OpenAttempt& attempt, CellResult result);
  /// Ends an attempt that has listed a suite's tests. Its cell runs on until their parts have ended.
  void split(const OpenAttempt& attempt, const CellResult& listing, int most_parts);
  /// Ends an attempt through a machine's fault: `outcome` is "machine_fault" or "lost".
  void fault(const OpenAttempt& attempt, const std::string& outcome, CellResult cause);
  /// Puts the cell back without counting it against anything.
  void release(const OpenAttempt& attempt, const std::string& why);
  void give_up_on_queue(int queue, const std::string& why);
  void cancel(const std::string& why);
  /// Its regressions, found or yet to be, no longer block it. This is the one change that a finished run can take.
  void accept(const std::string& by);

  /// Closes the shards that are done, gives the verdict if no cell is left, and tells those who wait.
  void publish();

 private:
  void settle(std::int64_t cell, CellResult result);
  void count_settled(CellStatus status, std::size_t cells);

  Transaction& transaction_;
  std::int64_t id_;
  Row row_;
  bool requeued_ = false;
  bool accepted_ = false;
};

}  // namespace fleet
