#include "coordinator/store/reuse.hpp"

#include <algorithm>

#include "coordinator/db/json_columns.hpp"
#include "coordinator/schedule/parts.hpp"
#include "coordinator/store/snapshots.hpp"
#include "coordinator/store/suites.hpp"
#include "shared/base/digest.hpp"
#include "shared/daemon/http/message.hpp"

namespace fleet {
namespace {

constexpr std::size_t kMostChangedFiles = 3000;
constexpr std::int64_t kMostSourceBytes = std::int64_t{16} << 20U;
/// With more, the whole cell counts as having failed.
constexpr std::size_t kMostSetbacks = 1000;

const SnapshotFile* find_file(const Manifest& manifest, const std::string& path) {
  const auto found = std::ranges::lower_bound(manifest.files, path, {}, &SnapshotFile::path);
  return found != manifest.files.end() && found->path == path ? &*found : nullptr;
}

}  // namespace

HeldRun require_held_run(Transaction& transaction, std::int64_t run, const std::string& credential) {
  const Rows rows = transaction.run("reuse.held_run", {run, credential});
  if (rows.empty()) throw HttpError(403, "the agent holds no shard of that run");
  const Row& row = rows.front();
  return {run, row.text("realm"), row.boolean("trusted"), row.text("line"), row.text("base")};
}

Precedents find_precedents(Transaction& transaction, const HeldRun& run, const PrecedentQuestion& question) {
  const auto& [setup, op, dtype, arch] = question;
  Precedents found;
  for (const Row& row : transaction.run("reuse.precedents", {run.realm, setup, run.line, run.base, run.trusted, op,
                                                             name_of(dtype), arch, kDaysOfReuse})) {
    Precedent& precedent = found.cells.emplace_back(json_column<Precedent>(row, "precedent"));
    precedent.result.tests = load_tests(transaction, row.integer("cell"));
  }
  found.order_matters =
      !found.cells.empty() &&
      !transaction.run("reuse.order_matters", {run.id, op, name_of(dtype), arch, kDaysThatOrderMatters}).empty();
  return found;
}

Differences find_differences(Transaction& transaction, const HeldRun& run, const std::string& from,
                             const std::string& to) {
  if ((!run.trusted && from != run.base) || transaction.run("reuse.has_footprint", {run.realm, from}).empty())
    throw HttpError(403, "that snapshot is of no precedent of the run");
  transaction.run("snapshots.keep_all");
  const std::pair stored(load_manifest(transaction, from), load_manifest(transaction, to));
  const Manifest& before = *stored.first;
  const Manifest& now = *stored.second;
  Differences differences{find_changed_files(before, now)};
  std::int64_t bytes = 0;
  for (const auto& path : differences.changed) {
    const SnapshotFile* old = find_file(before, path);
    const SnapshotFile* fresh = find_file(now, path);
    const bool is_source = old != nullptr && path.ends_with(".py");
    bytes += is_source ? old->size : 0;
    const bool is_link = (old != nullptr && !old->link.empty()) || (fresh != nullptr && !fresh->link.empty());
    if (is_link || bytes > kMostSourceBytes || differences.changed.size() > kMostChangedFiles)
      return {.is_beyond_telling = true};
    if (old == nullptr) differences.added.insert(path);
    if (fresh == nullptr) differences.removed.insert(path);
    if (is_source) differences.old_sources[path] = to_hex(load_blob(transaction, *old));
  }
  return differences;
}

void store_legacy(Transaction& transaction, const OpenAttempt& attempt, const AttemptReport& report) {
  if (report.footprint) transaction.run("reuse.add_footprint", {attempt.id, json_param(*report.footprint)});
  if (!report.recipes.empty())
    transaction.run("compiled.add_recipes", {attempt.whole, attempt.where.arch, json_param(report.recipes)});
}

void store_setbacks(Transaction& transaction, const OpenAttempt& attempt, const CellResult& result) {
  Json failed = Json::array();
  bool is_explained = false;
  for (const TestResult& test : result.tests) {
    const bool is_flaky = test.status == TestStatus::flaky || test.status == TestStatus::quarantined;
    if (has_failed(test) || is_flaky) failed.push_back({{"name", test.name}, {"is_flaky", is_flaky}});
    is_explained = is_explained || (has_failed(test) && test.phase != TestPhase::collection);
  }
  const bool is_too_many = failed.size() > kMostSetbacks;
  if (is_too_many) failed = Json::array();
  if (is_too_many || (is_failure(result.status) && !is_explained))
    failed.push_back({{"name", ""}, {"is_flaky", false}});
  if (!failed.empty()) transaction.run("reuse.add_setbacks", {attempt.whole, attempt.where.arch, dump_json(failed)});
  if (!result.tests.empty()) transaction.run("reuse.mark_flakes", {attempt.whole, attempt.where.arch});
}

}  // namespace fleet
