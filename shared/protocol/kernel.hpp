#pragma once

#include <optional>

#include "shared/base/environment.hpp"
#include "shared/base/json_fwd.hpp"
#include "shared/spec/resources.hpp"

namespace fleet {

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

}  // namespace fleet
