#pragma once

#include "shared/config/reader.hpp"
#include "shared/spec/kernel_spec.hpp"

namespace fleet {

/// Reads a kernel's hyperparameters, outputs, arguments, launch sizes and tensor maps. Names are not yet resolved.
void read_kernel_launch(const Table& table, KernelSpec& kernel);
/// Every name that the launch's expressions use.
Strings names_in_launch(const KernelSpec& kernel);

}  // namespace fleet
