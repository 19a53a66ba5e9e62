#pragma once

#include <cstddef>

#include "shared/base/files.hpp"

namespace fleet {

constexpr std::size_t kMaxConfigBytes = 4U << 20U;
constexpr std::size_t kMaxCells = 200'000;

/// Throws InputError for a config of that size, if it is too large.
void require_config_size(std::size_t bytes, const std::string& file_name);
void require_cell_count(std::size_t cells);
/// Refuses a file that is too large without reading it.
std::string read_config_file(const fs::path& file);

}  // namespace fleet
