#pragma once

#include "coordinator/db/database.hpp"

namespace fleet {

/// Applies the migrations that the database lacks, each in a transaction with its version row. Several coordinators
/// may do so at once. Throws InputError for a database that a newer version has migrated.
void migrate(Database& database);

}  // namespace fleet
