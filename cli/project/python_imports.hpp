#pragma once

#include <set>

#include "cli/project/project_files.hpp"

namespace fleet {

/// The modules, with their dots, that collecting these tests is sure to import from outside the tree and the standard
/// library. Imports are followed through the tree's own modules, which lie in `python_path`.
std::set<std::string> find_outside_imports(const ProjectFiles& tree, const Strings& tests, const Strings& python_path);

}  // namespace fleet
