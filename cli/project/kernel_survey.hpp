#pragma once

#include "cli/project/pytest_survey.hpp"

namespace fleet {

struct ProposedKernel {
  std::string name;
  std::string source;
  /// Empty for all the kernels of the source.
  std::string entry;
  Strings include_dirs;
  Strings flags;
};

std::vector<ProposedKernel> survey_kernels(ProjectFiles& tree);
/// A suite for each .cu file that has a `main`.
std::vector<ProposedSuite> survey_cuda_programs(ProjectFiles& tree);

}  // namespace fleet
