#pragma once

#include <optional>

#include "shared/base/environment.hpp"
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

/// How a cell's kernel was built.
struct KernelReport {
  std::string source;
  /// "nvcc V13.0.88"
  std::string compiler;
  /// The back end that ran it; empty in a lint.
  std::string api;
  /// Nothing was compiled for this cell.
  bool cached = false;
  Variables buildtime;
  Variables runtime;
  Resources resources;
  /// Unset without a base, or where it has no such kernel.
  std::optional<Resources> base_resources;
  /// "32 → 96 registers, now spills"; empty if nothing changed.
  std::string change;
  FLEET_MEMBERS(source, compiler, api, cached, buildtime, runtime, resources, base_resources, change);
};

/// A file that a tool made of one cell.
struct Artifact {
  std::int64_t id = 0;
  std::string op;
  std::string dtype;
  std::string arch;
  std::string name;
  std::int64_t size = 0;
  FLEET_MEMBERS(id, op, dtype, arch, name, size);
};

std::string describe_change(const Resources& base, const Resources& head);

}  // namespace fleet
