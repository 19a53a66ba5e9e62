#pragma once

#include "cli/project/pytest_survey.hpp"

namespace fleet {

struct CtestSurvey {
  ProposedSuite suite;
  /// A newer CMake, if this machine's is too old.
  Strings tools;
};

/// Words for the shell that turn a CMake project's CUDA code on, in a build for NVIDIA. Empty if it needs none.
std::string find_cuda_switches(const ProjectFiles& tree, const std::string& folder);

/// Nothing unless the CMake project at the top has tests.
std::optional<CtestSurvey> survey_ctest(ProjectFiles& tree);

}  // namespace fleet
