#pragma once

#include "agent/trial/case_inputs.hpp"
#include "agent/trial/errand.hpp"

namespace fleet {

/// The rival is what a speed-up is over. It runs as the op does, in the cell's dtype.
enum class Role : std::uint8_t { op, reference, rival };

bool runs_on_gpu(const Cell& cell, Role role, Framework framework);

/// All that differs between the kinds of body: which runner takes one, and what that runner is told.
struct Loading {
  RunnerKind kind;
  /// Stages what the request needs in the arena.
  std::function<message::Request(Arena&)> request;
  /// Unset unless it is a native kernel.
  std::function<Launch(const CaseInputs&, const std::vector<Scalar>&)> launch;
  /// It is code for the hardware, and so gets packed what the config packs.
  bool takes_packed = false;
  /// It is given bytes, and so any dtype. Otherwise its framework must have the dtype.
  bool takes_bytes = false;
  /// What one call does to its process is there for the next.
  bool keeps_state = true;
};

/// For the code that has that role in the cell. An op that `is_watched` finds what it allocates poisoned and guarded.
Loading plan_loading(const Cell& cell, const Casting& casting, Role role, Framework framework, bool is_watched);

}  // namespace fleet
