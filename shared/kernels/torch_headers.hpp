#pragma once

#include "shared/kernels/compiler.hpp"

namespace fleet {

/// How PyTorch would compile an extension's sources.
struct TorchHeaders {
  std::string version;
  /// Such as "-std=c++20", which a kernel's own flags may replace.
  std::string standard;
  Strings flags;
};

/// Whether a compiler stopped for want of a header that comes with PyTorch.
bool lacks_torch_header(std::string_view compiler_output);

/// Asks the bench's Python. Throws BuildFailure, as the machine's fault, if it has no PyTorch for the vendor.
TorchHeaders find_torch_headers(const Workbench& bench, Vendor vendor);

}  // namespace fleet
