#pragma once

#include "cli/project/project.hpp"

namespace fleet {

struct TaskChoice {
  /// A task, a folder of them, or a KernelFoundry config that names one.
  fs::path tasks;
  fs::path solutions;
  /// Where such a config's task is; may be empty.
  fs::path checkout;
};

/// Copies the tasks and their solutions into a folder of their own, with a config that has an op for each pair. Throws
/// InputError.
Project load_task_project(const TaskChoice& choice, const Strings& overrides);

}  // namespace fleet
