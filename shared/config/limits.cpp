#include "shared/config/limits.hpp"

#include <fmt/core.h>

#include "shared/base/error.hpp"

namespace fleet {

void require_config_size(std::size_t bytes, const std::string& file_name) {
  if (bytes > kMaxConfigBytes)
    throw InputError(fmt::format("{}: a config file may be {} MiB at most", file_name, kMaxConfigBytes >> 20U));
}

void require_cell_count(std::size_t cells) {
  if (cells > kMaxCells) throw InputError(fmt::format("the matrix has more than {} cells", kMaxCells));
}

std::string read_config_file(const fs::path& file) {
  std::error_code unreadable;
  if (fs::is_regular_file(file, unreadable)) require_config_size(fs::file_size(file), file);
  return read_file(file);
}

}  // namespace fleet
