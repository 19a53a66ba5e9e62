#pragma once

#include <string>

#include "coordinator/db/database.hpp"

namespace fleet {

/// How the whole fleet stands, in Prometheus's text format. Without a database, it says only that.
std::string read_gauges(Database& database);

}  // namespace fleet
