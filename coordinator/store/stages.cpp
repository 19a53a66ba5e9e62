#include "coordinator/store/stages.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "coordinator/store/snapshots.hpp"

namespace fleet {
namespace {

struct NeededCell {
  std::int64_t id = 0;
  std::string op;
  CellStatus status = CellStatus::passed;
  /// Its failure holds nothing up.
  bool is_spared = false;
  bool gives_artifacts = false;
};

using Needs = std::vector<NeededCell>;

std::map<int, Needs> load_ended_needs(Transaction& transaction, std::int64_t run) {
  std::map<int, Needs> by_queue;
  for (const Row& row : transaction.run("stages.needed_cells", {run})) {
    Needs& needs = by_queue[row.count("number")];
    if (row.field("id"))
      needs.push_back({row.integer("id"), row.text("op"), row.named<CellStatus>("status"), row.boolean("is_spared"),
                       row.boolean("gives")});
  }
  return by_queue;
}

Rows select_side(Rows artifacts, bool of_base) {
  std::erase_if(artifacts, [&](const Row& row) { return row.text("name").starts_with(kOfBase) != of_base; });
  return artifacts;
}

bool has_given(const NeededCell& cell, const Rows& artifacts) {
  return !cell.gives_artifacts ||
         std::ranges::count(artifacts, cell.id, [](const Row& row) { return row.integer("cell"); }) > 0;
}

/// What the cells come to that need these; nothing if they can run.
std::optional<CellResult> find_halt(const Needs& needs, const Rows& artifacts) {
  Strings unmet;
  for (const NeededCell& cell : needs) {
    if (!is_pass(cell.status) && cell.status != CellStatus::unsupported && !cell.is_spared)
      append_unique(unmet, fmt::format("'{}' ({})", cell.op, name_of(cell.status)));
  }
  if (!unmet.empty()) return CellResult{CellStatus::cancelled, "it needs what did not pass: " + some_of(unmet)};
  for (const NeededCell& cell : needs) {
    if (cell.status == CellStatus::unsupported && cell.gives_artifacts)
      return CellResult{cell.status, fmt::format("it needs the artifacts of '{}', which is unsupported here", cell.op)};
    if (is_pass(cell.status) && !has_given(cell, artifacts))
      return CellResult{CellStatus::cancelled,
                        fmt::format("it needs the artifacts of '{}', but no file matched them", cell.op)};
  }
  return std::nullopt;
}

/// The id of the run's snapshot, or its base's, with the artifacts in it. Throws InputError.
std::string add_artifacts(Transaction& transaction, const LockedRun& run, const Rows& artifacts, bool of_base) {
  transaction.run("runs.allow_long_work");
  const auto [snapshot, directory] = run.files(of_base);
  std::map<std::string, SnapshotFile> files;
  const auto stored = load_manifest(transaction, snapshot);
  for (const SnapshotFile& file : stored->files) files[file.path] = file;
  for (const Row& row : artifacts) {
    const std::string path =
        (fs::path(directory) / row.text("name").substr(of_base ? kOfBase.size() : 0)).lexically_normal();
    files[path] = {path, row.text("digest"), row.integer("size"), true};
  }
  Manifest manifest;
  for (auto& [path, file] : files) manifest.files.push_back(std::move(file));
  return offer_snapshot(transaction, manifest).id;
}

/// Returns its snapshot; empty for the run's own.
std::string open_queue(Transaction& transaction, const LockedRun& run, int queue, const Needs& needs,
                       OpenedStages& opened) {
  std::vector<std::int64_t> givers;
  for (const NeededCell& cell : needs) {
    if (cell.gives_artifacts) givers.push_back(cell.id);
  }
  const Rows all = transaction.run("stages.artifacts", {givers});
  const Rows own = select_side(all, false);
  const Rows of_base = select_side(all, true);
  const std::optional<CellResult> halt = find_halt(needs, own);
  if (halt) opened.halted.push_back({queue, *halt});
  if (halt || own.empty()) return {};
  try {
    std::string snapshot = add_artifacts(transaction, run, own, false);
    if (!run.files(true).first.empty() &&
        std::ranges::all_of(needs, [&](const NeededCell& cell) { return has_given(cell, of_base); }))
      transaction.run("stages.add_base", {run.id(), snapshot, add_artifacts(transaction, run, of_base, true)});
    return snapshot;
  } catch (const InputError& error) {
    opened.halted.push_back(
        {queue, {CellStatus::cancelled, std::string("the artifacts that it needs do not fit in: ") + error.what()}});
    return {};
  }
}

}  // namespace

OpenedStages open_stages(Transaction& transaction, const LockedRun& run) {
  OpenedStages opened;
  for (const auto& [queue, needs] : load_ended_needs(transaction, run.id())) {
    transaction.run("stages.unblock", {run.id(), queue, open_queue(transaction, run, queue, needs, opened)});
    opened.any = true;
  }
  return opened;
}

std::set<std::int64_t> close_stages(Transaction& transaction, const LockedRun& run) {
  std::set<std::int64_t> shards;
  for (bool has_spread = true; std::exchange(has_spread, false);) {
    std::vector<std::int64_t> cells;
    for (const Row& row : transaction.run("stages.block_again", {run.id()})) {
      cells.push_back(row.integer("id"));
      has_spread = has_spread || row.boolean("had_ended");
    }
    if (cells.empty()) break;
    for (const Row& row : transaction.run("stages.start_over", {cells, run.revision(), "what it needs runs again"}))
      shards.insert(row.integer("shard"));
    transaction.run("stages.drop_parts", {cells});
  }
  return shards;
}

}  // namespace fleet
