#pragma once

#include "coordinator/db/database.hpp"
#include "shared/protocol/test_quarantines.hpp"

namespace fleet {

/// Returns its id. One for the same test is renewed. Throws InputError for a request that lacks something.
std::int64_t quarantine_test(Transaction& transaction, const TestQuarantineRequest& request, const std::string& by);
/// Returns the test that it named. Throws a 404.
std::string lift_test_quarantine(Transaction& transaction, const std::string& project, std::int64_t id);

}  // namespace fleet
