#pragma once

#include "shared/protocol/result.hpp"

// What test programs say that they hold. Both readers throw InputError.

namespace fleet {

struct Listing {
  /// Those that can run have the status `not_run`.
  std::vector<TestResult> tests;
  /// The tests depend on each other, or must not run side by side.
  bool is_indivisible = false;
};

/// From --gtest_list_tests with --gtest_output=json.
Listing read_gtest_listing(std::string_view bytes, bool runs_disabled);
/// From --show-only=json-v1.
Listing read_ctest_listing(std::string_view bytes);

}  // namespace fleet
