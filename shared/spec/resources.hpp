#pragma once

#include <optional>
#include <string>

#include "shared/base/json_fwd.hpp"

namespace fleet {

/// As the compiler reports them. What it does not report is unset.
struct Resources {
  std::optional<std::int64_t> registers;
  /// Bytes of spill stores for NVIDIA, spilled registers for AMD, and the compiler's own estimate for Intel.
  std::optional<std::int64_t> spills;
  /// In bytes for each thread; for Intel, each hardware thread.
  std::optional<std::int64_t> local_memory;
  /// In bytes for each block, without what a launch adds.
  std::optional<std::int64_t> shared_memory;
  FLEET_MEMBERS(registers, spills, local_memory, shared_memory);
};

std::string describe_change(const Resources& base, const Resources& head);

}  // namespace fleet
