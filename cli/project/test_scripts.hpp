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
  /// What it has that cannot be told as commands.
  Strings unread;

  struct Variant {
    ShellCommands commands;
    /// It is known to run on a machine without a GPU.
    bool lacks_gpu = false;
  };
  /// For a job, its commands again with each choice of values from its matrix.
  std::vector<Variant> variants;
};

/// Whether one of the words in a name, such as "test-unit", is among `wanted`, which are in lower case.
bool has_any_word(const std::string& name, const Strings& wanted);
/// False only for a command that is known to test nothing by itself.
bool might_test(const ShellCommand& command);

using TestScripts = std::vector<TestScript>;

/// The Makefile's targets for tests, the main one first.
TestScripts find_make_scripts(const ProjectFiles& tree);
/// tox's default environment, and nox's sessions for tests.
TestScripts find_session_scripts(ProjectFiles& tree);
/// GitHub's jobs, except those for systems that a fleet does not have.
TestScripts find_workflow_scripts(ProjectFiles& tree);

}  // namespace fleet
