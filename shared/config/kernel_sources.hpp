#pragma once

#include "shared/config/reader.hpp"
#include "shared/spec/kernel_spec.hpp"

namespace fleet {

/// Reads a kernel's `source`, `flags` and `artifact_checks`, for each vendor that it has a source for.
std::vector<KernelSource> read_kernel_sources(const Table& kernel, bool is_gpuemu);

/// An op's `artifact_checks`, for the vendors of GPUs for which it asks anything.
std::map<std::string, ArtifactChecks> as_checks_by_vendor(const Node& node);

}  // namespace fleet
