#pragma once

#include <optional>

#include "cli/project/shell_script.hpp"

namespace fleet {

/// The arguments of a command that runs tests with pytest, less those for what gpufleet does itself: spreading tests,
/// and reporting on them. One is unknown if they, or the way that it is started, cannot be taken over.
std::optional<Strings> pytest_arguments(const ShellCommand& command);

/// Takes what keeps tests off the GPU out of pytest's arguments and variables, and returns it.
Strings remove_gpu_avoidance(ShellCommand& call);

/// What arguments say of files, as they are written.
struct PytestPlaces {
  Strings wanted;
  Strings ignored;
};

PytestPlaces find_pytest_places(const Strings& arguments);

/// The packages that supply these options, or settings of these names.
Strings find_pytest_plugins(const Strings& options);

}  // namespace fleet
