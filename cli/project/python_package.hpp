#pragma once

#include <map>

#include "cli/project/project_files.hpp"

namespace fleet {

/// What pyproject.toml, setup.cfg and setup.py say of the Python package in a tree.
struct PythonPackage {
  using Sets = std::map<std::string, Strings>;

  std::string folder;
  /// The file from which an installer can learn its dependencies; empty if there is none.
  std::string metadata;
  /// The other files that the installer then needs, where it must run a build back end.
  Strings metadata_inputs;
  Strings dependencies;
  /// setup.py works them out, so those above are only what it mentions.
  bool is_computed = false;
  Sets extras;
  Sets groups;
  /// The folders from which it is imported.
  Strings roots;
  /// A line for the shell that builds its extensions in place; empty if it has none.
  std::string build;
  Strings build_requirements;
};

/// The one at the top, or else the only one a folder down.
PythonPackage find_python_package(ProjectFiles& tree);

}  // namespace fleet
