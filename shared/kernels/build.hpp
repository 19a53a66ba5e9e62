#pragma once

#include "shared/kernels/compiler.hpp"
#include "shared/spec/op_spec.hpp"

namespace fleet {

struct BuiltKernel {
  KernelSource source;
  std::string compiler;
  bool cached = false;
  std::string image;
  /// The entry point; or for a kernel that is only compiled and names none, every kernel in its source.
  std::vector<CompiledFunction> functions;

  /// The most that any of them takes.
  Resources resources() const;
};

/// Compiles an op's kernel, which must have a source for the arch's vendor, unless the cache has it. Throws
/// BuildFailure, also where the entry point is missing or does not take the arguments that the config gives.
BuiltKernel build_kernel(const OpSpec& op, DType dtype, const Arch& arch, const Workbench& bench);

KernelReport report_on(const BuiltKernel& built, const KernelSpec& kernel);

}  // namespace fleet
