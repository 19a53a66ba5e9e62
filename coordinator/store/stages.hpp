#pragma once

#include "coordinator/store/locked_run.hpp"

namespace fleet {

/// A queue whose cells can never run.
struct HaltedQueue {
  int number = 0;
  CellResult result;
};

struct OpenedStages {
  bool any = false;
  /// The caller settles these.
  std::vector<HaltedQueue> halted;
};

/// Unblocks the queues whose needs have all ended, and gives them those needs' artifacts.
OpenedStages open_stages(Transaction& transaction, const LockedRun& run);

/// Where a needed cell is to run again, so are those that rest on it, however far down. Returns the shards that held
/// them.
std::set<std::int64_t> close_stages(Transaction& transaction, const LockedRun& run);

}  // namespace fleet
