#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shared/base/files.hpp"

namespace fleet {

using Variables = std::map<std::string, std::string>;

/// An empty variable counts as unset.
std::optional<std::string> get_env(const char* name);
Variables current_variables();

/// Where local state goes: FLEET_HOME, else the user's XDG state folder.
fs::path fleet_home();

/// Every executable called `name` on PATH, in order. A name with a slash is taken as a path.
std::vector<fs::path> find_programs(const std::string& name);
std::optional<fs::path> find_program(const std::string& name);
/// A compiler or a profiler: on the PATH of `variables`, or where CUDA, ROCm and oneAPI are usually installed.
std::optional<fs::path> find_tool(const std::string& name, const Variables& variables);
fs::path own_executable();

}  // namespace fleet
