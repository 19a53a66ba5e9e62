#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "shared/config/config.hpp"
#include "shared/plan/demand.hpp"
#include "shared/protocol/runs.hpp"

namespace fleet {

struct PlannedCell {
  std::string op;
  DType dtype = DType::float32;
  bool optional = false;
  Demand demand;
  /// Queued, or the status that the cell has without running.
  CellStatus status = CellStatus::queued;
  std::string reason;
  /// The names of those that it will time.
  Strings benchmarks;
};

struct Plan {
  std::vector<PlannedCell> cells;
  Strings notices;
  /// Those that its columns may run on.
  Strings gpu_archs;

  std::size_t count_benchmarks() const;
};

struct PlanContext {
  /// One of each kind of enrolled device, connected or not.
  std::vector<Device> devices;
  /// Whether the snapshot holds a path that is relative to the config's folder.
  std::function<bool(const std::string&)> has_file;
  bool trusted = true;
  /// Those of which some machine has a card that cannot be used, and no other has one that can; with the cause.
  std::map<Vendor, std::string> missed_vendors;
};

/// Expands op × dtype × arch. Throws InputError for a selection or a config that would test nothing.
Plan make_plan(const Config& config, const Selection& selection, const PlanContext& context);

}  // namespace fleet
