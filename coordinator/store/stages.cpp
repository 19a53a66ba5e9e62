#include "coordinator/store/stages.hpp"

#include <fmt/core.h>

#include "coordinator/store/snapshots.hpp"

namespace fleet {
namespace {

struct Needs {
  /// Those of the queue's own arch come last, so that their artifacts win.
  std::vector<std::int64_t> cells;
  Strings unmet;
};

std::map<int, Needs> load_ended_needs(Transaction& transaction, std::int64_t run) {
  std::map<int, Needs> by_queue;
  for (const Row& row : transaction.run("stages.needed_cells", {run})) {
    Needs& needs = by_queue[row.count("number")];
    if (!row.field("id")) continue;
    needs.cells.push_back(row.integer("id"));
    const auto status = row.named<CellStatus>("status");
    if (!is_pass(status) && status != CellStatus::unsupported && !row.boolean("is_spared"))
      append_unique(needs.unmet, fmt::format("'{}' ({})", row.text("op"), name_of(status)));
  }
  return by_queue;
}

/// The id of the run's snapshot with the cells' artifacts in it; empty if they have none. Throws InputError.
std::string add_artifacts(Transaction& transaction, const LockedRun& run, const std::vector<std::int64_t>& cells) {
  const Rows artifacts = transaction.run("stages.artifacts", {cells});
  if (artifacts.empty()) return {};
  transaction.run("runs.allow_long_work");
  std::map<std::string, SnapshotFile> files;
  for (SnapshotFile& file : load_manifest(transaction, run.snapshot()).files) files[file.path] = std::move(file);
  for (const Row& row : artifacts) {
    const std::string path = (fs::path(run.directory()) / row.text("name")).lexically_normal();
    files[path] = {path, row.text("digest"), row.integer("size"), true};
  }
  Manifest manifest;
  for (auto& [path, file] : files) manifest.files.push_back(std::move(file));
  return offer_snapshot(transaction, manifest).id;
}

}  // namespace

OpenedStages open_stages(Transaction& transaction, const LockedRun& run) {
  OpenedStages opened;
  for (const auto& [queue, needs] : load_ended_needs(transaction, run.id())) {
    std::string snapshot;
    try {
      if (needs.unmet.empty()) snapshot = add_artifacts(transaction, run, needs.cells);
      if (!needs.unmet.empty()) opened.halted.push_back({queue, "it needs what did not pass: " + some_of(needs.unmet)});
    } catch (const InputError& error) {
      opened.halted.push_back({queue, std::string("the artifacts that it needs do not fit in: ") + error.what()});
    }
    transaction.run("stages.unblock", {run.id(), queue, snapshot});
    opened.any = true;
  }
  return opened;
}

}  // namespace fleet
