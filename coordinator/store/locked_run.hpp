#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "coordinator/db/database.hpp"
#include "coordinator/schedule/disputes.hpp"
#include "coordinator/schedule/faults.hpp"
#include "coordinator/store/acceptance.hpp"
#include "shared/base/members.hpp"

namespace fleet {

/// The ways to end an attempt by itself. Statements over many also write `open` and `discarded`.
FLEET_ENUM(AttemptEnd, reported, machine_fault, lost, released, compared);

struct OpenAttempt {
  std::int64_t id = 0;
  std::int64_t cell = 0;
  /// The cell that this one is a part of, or else itself.
  std::int64_t whole = 0;
  bool started = false;
  Whereabouts where;
  /// Those of the cell's earlier attempts.
  Faults faults;
  double estimate = 0;
  /// Set if it is run to be compared with a failure.
  std::optional<Dispute> dispute;
  /// It is the part of a suite that times it.
  bool only_times = false;

  bool is_part() const { return cell != whole; }
};

/// Every change to a run's cells, shards and attempts goes through this, under the lock on the run's row. That one
/// lock is what makes `parallel_jobs` hold and a cell settle once, however many coordinators there are.
/// An agent's row is always locked before a run's.
///
///     queued --start--> running --report--> result
///        ^                 |
///        '-----------------'  release, fault, compare
class LockedRun {
 public:
  /// Throws a 404 if there is no such run.
  LockedRun(Transaction& transaction, std::int64_t id);

  std::int64_t id() const { return id_; }
  /// The revision that this change will have.
  std::int64_t revision() const { return row_.integer("revision") + 1; }
  const std::string& project() const { return row_.text("project"); }
  const std::string& pool() const { return row_.text("pool"); }
  /// Its snapshot, or its base's, and the config's folder in that. Both are empty if it has no base.
  std::pair<std::string, std::string> files(bool of_base) const {
    return {row_.field(of_base ? "base_snapshot" : "snapshot").value_or(""),
            row_.field(of_base ? "base_directory" : "directory").value_or("")};
  }
  bool trusted() const { return row_.boolean("trusted"); }
  std::optional<int> parallel_jobs() const;
  /// Whether a failure blocks nothing, since the base has it too.
  bool excuses(const CellResult& result) const;
  bool finished() const { return row_.boolean("finished"); }
  bool builds() const { return row_.boolean("builds"); }

  std::vector<OpenAttempt> open_attempts(std::int64_t shard,
                                         const std::optional<std::vector<std::int64_t>>& only = std::nullopt);
  void start(OpenAttempt& attempt);
  void report(const OpenAttempt& attempt, CellResult result);
  /// Counts what an attempt has had of its cards, however it ends.
  void spend(const GpuSeconds& seconds, const std::string& arch);
  /// Keeps the run's first failure that may block it. `test` may be empty.
  void note_failure(std::int64_t cell, const std::string& test);
  /// Ends an attempt that has listed a suite's tests. Its cell runs on until their parts have ended.
  void split(const OpenAttempt& attempt, const CellResult& listing, int most_parts);
  /// Ends an attempt that gave no answer. Its cell is tried again, or becomes an error, or is blamed for the harm.
  void fault(const OpenAttempt& attempt, CellResult cause, Harm harm = Harm::none, bool was_alone = false);
  /// Puts the cell back without counting it against anything.
  void release(const OpenAttempt& attempt, const std::string& why, bool was_lost = false);
  /// Ends an attempt whose result is only evidence, and queues its cell for the dispute's next turn.
  void compare(const OpenAttempt& attempt, CellStatus status, const Dispute& dispute);
  /// Ends such an attempt, and lets the disputed failure stand.
  void uphold(const OpenAttempt& attempt, CellStatus status, const std::string& note);
  /// Queues again what a device has settled, or failed in a dispute.
  void discard_work_of(const Site& site, const std::string& card, const std::string& why);
  void give_up_on_queue(int queue, const Demand& demand, const std::string& why);
  void cancel(const std::string& why);
  /// Those regressions, found or yet to be, no longer block it. This is the one change that a finished run can take.
  /// False if none of them was blocking it.
  bool accept(const Acceptance& acceptance);

  /// Starts and results are gathered, and stored together by this or by publish().
  void flush();
  /// Closes the shards that are done, gives the verdict if no cell is left, and tells those who wait.
  void publish();

 private:
  struct Progress {
    std::int64_t attempt = 0;
    std::int64_t cell = 0;
    bool starts = false;
    /// In JSON.
    std::string result = "null";
  };

  Progress& progress_of(const OpenAttempt& attempt);
  void end(const OpenAttempt& attempt, AttemptEnd outcome, const std::string& detail);
  /// Adds what the run's policies say of a whole cell's result, and counts it.
  void conclude(std::int64_t cell, const std::string& arch, CellResult& result);
  void uphold(std::int64_t cell, std::int64_t whole, Dispute dispute, const std::string& note);
  void count_settled(CellStatus status, std::size_t cells);
  /// Returns whether any got its result.
  bool conclude_suites();
  /// Returns whether any queue has stopped waiting for others.
  bool advance_stages();
  Row revise();
  void give_verdict();

  Transaction& transaction_;
  std::int64_t id_;
  Row row_;
  /// Of one device.
  std::vector<Progress> progress_;
  Whereabouts progress_where_;
  std::set<std::int64_t> touched_shards_;
  double spent_seconds_ = 0;
  double spent_estimate_ = 0;
  std::optional<GpuSeconds> gpu_seconds_;
  /// Agents may find work that they did not before.
  bool offers_work_ = false;
  bool accepted_ = false;
};

}  // namespace fleet
