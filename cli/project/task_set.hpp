#pragma once

#include <optional>

#include "shared/base/files.hpp"
#include "shared/base/text.hpp"

namespace fleet {

/// A task of KernelBench or robust-kbench on this machine, and one solution to it.
struct TaskPair {
  std::string name;
  fs::path task;
  /// Unset if none was found.
  std::optional<fs::path> solution;

  bool is_robust() const { return task.filename() == "func_forward.py" || is_backward(); }
  bool is_backward() const { return task.filename() == "func_backward.py"; }
};

/// Each is a file, or a folder of them. Throws InputError unless some task has a solution.
std::vector<TaskPair> pair_tasks(const fs::path& tasks, const fs::path& solutions);

/// The task that KernelFoundry calls `name`. Throws InputError unless the checkout has exactly one.
fs::path find_in_checkout(const fs::path& checkout, const std::string& name, bool is_robust);

}  // namespace fleet
