#pragma once

#include "agent/system/sandbox.hpp"
#include "shared/base/environment.hpp"

// What a sandbox is shown of the host under /run/fleet, where no image has anything of its own.

namespace fleet {

/// Those that make environments. They come first on the PATH in `variables`.
void graft_tools(SandboxView& view, Variables& variables);
/// With nvidia-smi. They come first on the search paths in `variables`.
void graft_driver(const std::vector<fs::path>& libraries, SandboxView& view, Variables& variables);

/// `files` are this program and its libraries.
void graft_own_program(const Strings& files, SandboxView& view);
/// Through the host's loader, since the image's may be older.
Strings run_own_program(const Strings& files, std::string_view flag);

}  // namespace fleet
