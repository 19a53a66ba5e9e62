#pragma once

#include "agent/stages/suite/built_suite.hpp"
#include "agent/trial/outcome.hpp"

namespace fleet {

/// Runs the outcome's tests that passed again, under each sanitizer that the run asks for.
void sanitize_suite(BuiltSuite& built, const KeepArtifact& keep, Outcome& outcome);

}  // namespace fleet
