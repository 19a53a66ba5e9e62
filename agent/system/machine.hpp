#pragma once

#include <vector>

#include "agent/system/settings.hpp"

namespace fleet {

/// The cores that this process may use, by its affinity and its cgroup's quota.
int usable_cores();
std::int64_t physical_memory();
/// The same, or less where this process's cgroup, or one above it, allows less.
std::int64_t usable_memory();
std::string host_name();
Device describe_cpu();

/// The devices that the owner offers, with their slots. Throws InputError for one that the machine lacks.
std::vector<Device> choose_devices(std::vector<Device> found, const AgentSettings& settings, int cores);

}  // namespace fleet
