#pragma once

#include <vector>

#include "shared/base/files.hpp"

namespace fleet {

/// Folders that hold initdb and postgres: those on PATH, then the distribution's, the newest first.
std::vector<fs::path> find_postgres_programs();

}  // namespace fleet
