#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "shared/snapshot/manifest.hpp"

// Many files in one request: for each, its size in decimal, a newline, and its content.

namespace fleet {

constexpr const char* kPackType = "application/x-gpufleet-pack";

void append_to_pack(std::string& pack, std::string_view content);
/// Views into `pack`. Throws InputError if it is cut short.
std::vector<std::string_view> unpack(std::string_view pack);

/// Groups files, one per digest, into requests of a comfortable size.
std::vector<std::vector<SnapshotFile>> group_for_transfer(const std::vector<SnapshotFile>& files);

}  // namespace fleet
