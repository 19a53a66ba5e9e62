#pragma once

#include "cli/project/test_scripts.hpp"

namespace fleet {

struct ProposedSuite {
  std::string name;
  /// What it was taken from.
  std::string origin;
  /// Both are lines for the shell.
  std::string command;
  std::string build;
  Variables variables;
  bool runs_whole = false;
  bool needs_nvidia = false;
  /// It is written as a comment, for the user to choose.
  bool is_off = false;
};

struct PytestSurvey {
  std::vector<ProposedSuite> suites;
  /// The rest is of the suites that are on.
  Strings test_files;
  Strings plugins;
  Strings python_path;
  /// The scripts that run them, which also tell what to install.
  ShellCommands commands;
};

/// From the most trusted source that has a command for pytest: the Makefile, tox or nox, GitHub's workflows, pytest's
/// own config, and last the layout.
PytestSurvey survey_pytest(ProjectFiles& tree);

}  // namespace fleet
