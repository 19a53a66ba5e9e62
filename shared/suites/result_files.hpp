#pragma once

#include "shared/protocol/result.hpp"

namespace fleet {

/// Reads JUnit XML or a gpucheck report. Names may repeat, and locations are as the file gives them. Throws InputError
/// for a file that is neither, or is cut short.
std::vector<TestResult> read_test_results(std::string_view bytes);

}  // namespace fleet
