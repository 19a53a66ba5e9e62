#pragma once

#include "agent/system/settings.hpp"

namespace fleet {

/// An environment's Python, as it describes itself.
struct Interpreter {
  std::string executable;
  std::string version;
  /// Those of numpy, torch, triton, jax and tensorflow that it can find.
  Strings packages;
  /// What the sandbox must be able to read.
  Strings folders;
  /// All that users' code gets of the agent's own variables, and the environment's.
  Variables variables;
};

/// Prefers one with numpy. Throws if there is none at all.
Interpreter find_interpreter(const EnvironmentSettings& environment);
/// With its variables and their folders, but no Python.
Interpreter without_python(const EnvironmentSettings& environment);

/// The arguments that make a Python describe itself, in the last line that it prints.
Strings probe_arguments();
/// Throws InputError if it is no such line.
Interpreter read_probe(const std::string& output);

}  // namespace fleet
