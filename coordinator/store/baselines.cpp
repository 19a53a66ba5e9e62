#include "coordinator/store/baselines.hpp"

#include <fmt/core.h>

#include "coordinator/db/json_columns.hpp"
#include "coordinator/store/run_reports.hpp"
#include "shared/daemon/http/message.hpp"

namespace fleet {

std::vector<Baseline> list_baselines(Transaction& transaction, const std::optional<std::string>& project) {
  std::vector<Baseline> baselines;
  for (const Row& row : transaction.run("baselines.list", {project}))
    baselines.push_back(json_column<Baseline>(row, "entry"));
  return baselines;
}

Baseline find_baseline(Transaction& transaction, const std::string& project, const std::string& name) {
  Strings names;
  for (Baseline& baseline : list_baselines(transaction, project)) {
    if (baseline.name == name) return std::move(baseline);
    names.push_back(baseline.name);
  }
  throw HttpError(404, names.empty() ? fmt::format("project '{}' has no baseline; 'fleetctl baseline pin' makes one",
                                                   abridged(project, 200))
                                     : unknown_name("baseline", name, names));
}

Baseline pin_baseline(Transaction& transaction, const PinRequest& request, const std::string& pinned_by) {
  require_name("a baseline's name", request.name);
  require_files(transaction, request.run);
  const Row run = transaction.run("baselines.candidate", {request.run}).at(0);
  if (!run.boolean("finished")) throw HttpError(409, fmt::format("run {} has not finished", request.run));
  // A baseline's code is run again with the trust of whichever run is compared with it.
  if (!run.boolean("trusted"))
    throw HttpError(409, fmt::format("run {} is untrusted, so it cannot be a baseline", request.run));
  if (run.boolean("has_only_some_tests"))
    throw HttpError(409, fmt::format("run {} ran only some tests, so it cannot be a baseline", request.run));

  transaction.run("baselines.pin", {run.text("project"), request.name, request.run, pinned_by, request.replace});
  Baseline pinned = find_baseline(transaction, run.text("project"), request.name);
  if (pinned.run != request.run) {
    throw HttpError(409,
                    fmt::format("baseline '{}' is pinned to run {}; --replace moves it", request.name, pinned.run));
  }
  return pinned;
}

void delete_baseline(Transaction& transaction, const std::string& project, const std::string& name) {
  find_baseline(transaction, project, name);
  transaction.run("baselines.delete", {project, name});
}

}  // namespace fleet
