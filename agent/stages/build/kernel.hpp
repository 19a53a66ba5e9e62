#pragma once

#include "agent/trial/cell.hpp"

namespace fleet {

/// A folder that a cell's tools can write, and that goes with this object.
class Scratch {
 public:
  Scratch(const Cell& cell, Host& host);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const fs::path& path() const { return path_; }
  /// Runs a program in the sandbox, within the build's timeout, with `input` on its stdin. Both of its streams come
  /// back in `out`. Throws BuildFailure for the timeout, or Stopped.
  Captured run(const Strings& argv, const fs::path& directory, std::string_view input = {}) const;

 private:
  Cell cell_;
  Host& host_;
  fs::path path_;
};

/// Builds the cell's kernel for its dtype and device. It holds no slot. Throws BuildFailure, InputError for a launch
/// that cannot be, or Stopped.
std::shared_ptr<const BuiltKernel> compile_kernel(const Cell& cell, Host& host);

}  // namespace fleet
