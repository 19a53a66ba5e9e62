#pragma once

#include "shared/protocol/result.hpp"
#include "shared/spec/suite_spec.hpp"

namespace fleet {

/// What its tests alone make of a suite.
CellStatus status_of(const std::vector<TestResult>& tests);

/// A suite's result. A part has a reason only for trouble that is none of its tests'.
CellResult conclude_suite(std::vector<TestResult> tests, const std::vector<CellResult>& parts, const SuiteSpec& suite);

}  // namespace fleet
