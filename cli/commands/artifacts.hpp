#pragma once

#include "cli/commands/coordinator.hpp"

namespace fleet {

/// Downloads the tensors of a case that was reproduced into `options.save`, with a folder for each cell.
void save_tensors(Coordinator& coordinator, std::int64_t run, const Options& options);

}  // namespace fleet
