#pragma once

#include "shared/kernels/compiler.hpp"
#include "shared/spec/op_spec.hpp"

namespace fleet {

// Both throw BuildFailure.

/// The entry point; or for a kernel that is only compiled, all that its name could mean.
std::vector<CompiledFunction> choose_functions(const OpSpec& op, const KernelSpec& kernel,
                                               std::vector<CompiledFunction> all);

/// A driver passes whatever bytes it is given, so a mismatch would show only as nonsense or a crash. With `adds_local`,
/// the launch has one more argument, for shared memory.
void check_arguments(const OpSpec& op, DType dtype, const std::vector<Parameter>& parameters, bool adds_local);

}  // namespace fleet
