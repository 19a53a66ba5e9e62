#include "coordinator/store/retention.hpp"

#include <fmt/core.h>

#include <limits>

#include "coordinator/store/audit.hpp"
#include "coordinator/store/reuse.hpp"
#include "shared/base/error.hpp"
#include "shared/base/text.hpp"

namespace fleet {
namespace {

/// Each step holds the lock that submissions wait for, and so does little.
template <typename Step>
auto take_step(Database& database, const std::stop_token& stop, Step step) {
  if (stop.stop_requested()) throw Stopped();
  return database.transact([&](Transaction& transaction) {
    transaction.run("retention.lock_files");
    return step(transaction);
  });
}

enum class RunFate : std::uint8_t { kept, thinned, deleted };

struct Cut {
  double days = 0;
  bool deletes = false;
  /// It then spares what a restore has brought back lately, and what was stored to be kept for ever.
  bool is_default = false;
};

/// The id of the latest old run before `id`, and what became of it.
std::optional<std::pair<std::int64_t, RunFate>> prune_run_before(Transaction& transaction, const Cut& cut,
                                                                 std::int64_t id) {
  const Rows found = transaction.run("retention.old_run", {cut.days, id, cut.deletes, cut.is_default});
  if (found.empty()) return std::nullopt;
  const Row& row = found.front();
  const std::int64_t run = row.integer("id");
  const bool stays = !cut.deletes || row.boolean("is_cited");
  if (row.boolean("in_use") || (stays && row.boolean("is_thinned"))) return std::pair(run, RunFate::kept);
  transaction.run("retention.delete_jobs", {run});
  transaction.run(stays ? "retention.thin" : "retention.delete_run", {run});
  return std::pair(run, stays ? RunFate::thinned : RunFate::deleted);
}

void prune_runs(Database& database, const Cut& cut, const std::stop_token& stop, Pruned& pruned) {
  // The latest first, since a rerun keeps the run that it continues.
  std::int64_t before = std::numeric_limits<std::int64_t>::max();
  const auto step = [&](Transaction& transaction) { return prune_run_before(transaction, cut, before); };
  while (const auto run = take_step(database, stop, step)) {
    before = run->first;
    pruned.thinned_runs += run->second == RunFate::thinned ? 1 : 0;
    pruned.deleted_runs += run->second == RunFate::deleted ? 1 : 0;
  }
}

}  // namespace

std::string Pruned::describe() const {
  return fmt::format("deleted {} and {:.1f} MB of files, and thinned {}", count_of(deleted_runs, "run"),
                     static_cast<double>(bytes) / 1e6, count_of(thinned_runs, "run"));
}

double Retention::days_of_files() const {
  constexpr double kUsualDays = 30;
  const double days = files.value_or(results.value_or(kUsualDays));
  return std::min(days, results.value_or(days));
}

Pruned prune(Database& database, const Retention& retention, const std::stop_token& stop) {
  Pruned pruned;
  const double days = retention.days_of_files();
  if (retention.results) prune_runs(database, {.days = *retention.results, .deletes = true}, stop, pruned);
  prune_runs(database, {.days = days, .is_default = !retention.files && !retention.results}, stop, pruned);
  take_step(database, stop, [&](Transaction& transaction) {
    transaction.run("retention.expire_snapshots", {days});
    transaction.run("retention.delete_snapshots");
    transaction.run("retention.delete_leftovers", {days, retention.results});
    transaction.run("reuse.forget", {kDaysOfReuse});
  });
  const auto delete_blobs = [&](Transaction& transaction) { return transaction.run("retention.delete_blobs", {days}); };
  for (Rows blobs; !(blobs = take_step(database, stop, delete_blobs)).empty();) {
    for (const Row& blob : blobs) pruned.bytes += blob.integer("size");
  }
  if (pruned.deleted_runs + pruned.thinned_runs > 0 || pruned.bytes > 0)
    database.transact(
        [&](Transaction& transaction) { audit(transaction, {"coordinator"}, "prune", pruned.describe()); });
  return pruned;
}

}  // namespace fleet
