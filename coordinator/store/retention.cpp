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

Rows prune_run_before(Transaction& transaction, double days, std::int64_t id) {
  Rows found = transaction.run("retention.old_run", {days, id});
  if (found.empty() || found.front().boolean("in_use")) return found;
  const std::int64_t run = found.front().integer("id");
  transaction.run("retention.delete_jobs", {run});
  transaction.run(found.front().boolean("is_cited") ? "retention.thin" : "retention.delete_run", {run});
  return found;
}

}  // namespace

std::string Pruned::describe() const {
  return fmt::format("deleted {} and {:.1f} MB of files, and thinned {}", count_of(deleted_runs, "run"),
                     static_cast<double>(bytes) / 1e6, count_of(thinned_runs, "run"));
}

Pruned prune(Database& database, double days, const std::stop_token& stop) {
  Pruned pruned;
  // The latest first, since a rerun keeps the run that it continues.
  for (std::int64_t before = std::numeric_limits<std::int64_t>::max();;) {
    const Rows run = take_step(database, stop,
                               [&](Transaction& transaction) { return prune_run_before(transaction, days, before); });
    if (run.empty()) break;
    before = run.front().integer("id");
    if (!run.front().boolean("in_use")) ++(run.front().boolean("is_cited") ? pruned.thinned_runs : pruned.deleted_runs);
  }
  take_step(database, stop, [&](Transaction& transaction) {
    transaction.run("retention.expire_snapshots", {days});
    transaction.run("retention.delete_snapshots");
    transaction.run("retention.delete_leftovers", {days});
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
