#pragma once

#include "cli/project/project_files.hpp"
#include "cli/project/shell_script.hpp"

namespace fleet {

/// One way in which a repository runs its tests. Whatever it is written in, it is told as commands, so that what tox
/// installs is a "pip install".
struct TestScript {
  std::string name;
  /// Such as "the Makefile's target 'test'".
  std::string origin;
  ShellCommands commands;
};

using TestScripts = std::vector<TestScript>;

/// The Makefile's targets for tests, the main one first.
TestScripts find_make_scripts(const ProjectFiles& tree);
/// tox's default environment, and nox's sessions for tests.
TestScripts find_session_scripts(ProjectFiles& tree);
/// GitHub's jobs, except those for systems that a fleet does not have.
TestScripts find_workflow_scripts(ProjectFiles& tree);

}  // namespace fleet
