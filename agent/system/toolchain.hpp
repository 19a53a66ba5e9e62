#pragma once

#include "agent/system/interpreter.hpp"

namespace fleet {

/// The versions of the compilers that an environment's builds and JITs would find, by name.
Variables describe_toolchain(const Interpreter& python, Vendor vendor);

}  // namespace fleet
