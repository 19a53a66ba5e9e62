#include "coordinator/store/untested.hpp"

#include <algorithm>

#include "coordinator/db/json_columns.hpp"
#include "coordinator/store/snapshots.hpp"
#include "shared/suites/coverage.hpp"

namespace fleet {
namespace {

/// Every answer about the run holds them.
constexpr std::size_t kMostNamed = 1000;

/// Only of the kinds in which some suite has found tests, as nothing is known of others.
Strings find_uncollected(Transaction& transaction, const LockedRun& run, const std::set<std::string>& collected) {
  std::set<fs::path> kinds;
  for (const fs::path path : collected) kinds.insert(path.extension());
  const auto [snapshot, directory] = run.files(false);
  const std::string commands = transaction.run("suite_runs.commands", {run.id()}).at(0).text("specs");
  Strings files;
  const auto manifest = load_manifest(transaction, snapshot);
  for (const SnapshotFile& file : manifest->files) {
    const fs::path path = file.path;
    if (!looks_like_tests(path) || !kinds.contains(path.extension()) || collected.contains(file.path)) continue;
    const std::string own = path.lexically_relative(directory);
    if (file.link.empty() && !own.starts_with("..") && commands.find(own) == std::string::npos)
      files.push_back(file.path);
  }
  files.resize(std::min(files.size(), kMostNamed));
  return files;
}

}  // namespace

void record_untested(Transaction& transaction, const LockedRun& run) {
  const Rows surveys = transaction.run("suite_runs.surveys", {run.id()});
  if (surveys.empty()) return;
  transaction.run("runs.allow_long_work");
  Untested untested;
  for (const Row& row : transaction.run("suite_runs.idle_tests", {run.id(), kMostNamed})) {
    untested.tests.push_back(row.text("name"));
    untested.test_count = static_cast<std::size_t>(row.integer("total"));
  }
  std::set<std::string> collected;
  for (const Row& row : surveys)
    std::ranges::move(json_column<Strings>(row, "files"), std::inserter(collected, collected.end()));
  if (!collected.empty()) untested.files = find_uncollected(transaction, run, collected);
  transaction.run("suite_runs.set_untested", {run.id(), json_param(untested)});
}

}  // namespace fleet
