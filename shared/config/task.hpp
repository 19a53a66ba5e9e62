#pragma once

#include "shared/config/config.hpp"

namespace fleet {

constexpr const char* kTaskConfig = "config.yaml";
constexpr const char* kTaskTests = "task.py";

/// Reads a KernelFoundry task's config as a project of one suite. Throws InputError naming the file and line.
Config parse_task(std::string_view bytes, const std::string& file_name, const Strings& overrides);

}  // namespace fleet
