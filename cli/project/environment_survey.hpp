#pragma once

#include "cli/project/pytest_survey.hpp"
#include "cli/project/python_package.hpp"

namespace fleet {

/// The keys of [environments.default].
struct ProposedEnvironment {
  std::string pixi;
  std::string conda;
  std::string pyproject;
  Strings extras;
  Strings groups;
  Strings requirements;
  Strings packages;
  Strings files;
  Variables variables;
  bool system_packages = false;
};

/// What the tests need installed, with `tools` for other suites. Nothing if the agent's own Python will do.
std::optional<ProposedEnvironment> survey_environment(ProjectFiles& tree, const PythonPackage& package,
                                                      const PytestSurvey& tests, const Strings& tools);

}  // namespace fleet
