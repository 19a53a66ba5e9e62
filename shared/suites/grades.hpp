#pragma once

#include "shared/protocol/result.hpp"

namespace fleet {

/// Joins the grades of some of a run's tests, and counts by kernel. `passed` is the number of tests that they are to
/// cover. Nothing if there is no grade.
std::optional<Grade> merge_grades(const std::vector<const CellResult*>& results, std::size_t passed);

/// The grade of a suite with these tests, from those of its parts.
std::optional<Grade> grade_of(const std::vector<TestResult>& tests, const std::vector<CellResult>& parts);

std::size_t count_passed(const std::vector<TestResult>& tests);

}  // namespace fleet
