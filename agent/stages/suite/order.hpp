#pragma once

#include "agent/stages/suite/examination.hpp"
#include "agent/system/masker.hpp"
#include "shared/protocol/usage.hpp"

// Whether a suite's results depend on which of its files run together.

namespace fleet {

/// Runs the files that failed in a whole run without the others. If a test then passes, parts would hide its failure.
FileOrder check_order(Examination& examination, const std::vector<TestResult>& tests);

/// For a part that failed: if it fails so again, but passes after the suite's earlier tests, the split is at fault.
/// `tests` then get those results, and this returns true.
bool recover_from_split(Examination& examination, std::vector<TestResult>& tests);

/// For the coordinator, which compares them with those of the other parts.
PartFiles digest_files(const Usage& usage, const Masker& masker);

}  // namespace fleet
