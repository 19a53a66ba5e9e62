#pragma once

#include "agent/cell/slot_gate.hpp"
#include "agent/runner/runner_pool.hpp"

namespace fleet {

/// One attempt at a cell, with all that running it takes.
struct Job {
  const Shard& shard;
  const OpSpec& op;
  DType dtype;
  const Device& device;
  std::shared_ptr<const Workspace> workspace;
  RunnerPool& runners;
  SlotGate& slots;
  CellLog& log;
  std::stop_token stop;
  /// Only jobs with the same value here share runners.
  std::string company;
};

struct Outcome {
  CellResult result;
  bool machine_fault = false;
};

}  // namespace fleet
