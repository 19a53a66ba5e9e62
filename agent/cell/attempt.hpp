#pragma once

#include "agent/cell/base.hpp"
#include "agent/cell/shard.hpp"
#include "agent/tools/tools.hpp"

namespace fleet {

/// All that one attempt does once its workspace is there: compile and check, run the cases, explain, sanitize, compare
/// with the base, time, and profile. Both calls throw Stopped, or any other exception for a fault of the machine.
class Attempt {
 public:
  Attempt(Job& job, Machine& machine, KeepArtifact keep);

  Outcome run();
  Outcome after_failed_build(const CellResult& failure);

 private:
  /// Returns the cell's outcome if it is not to be launched.
  std::optional<Outcome> prepare_kernel(const KernelSpec& kernel);
  void test();
  /// True if the cases failed as the config expects, which leaves nothing more to do.
  bool apply_expectation(const ExpectedFailure* expected);
  void look_at_base();
  void measure();
  void report_on_kernel(const KernelSpec& kernel);

  Job& job_;
  Machine& machine_;
  KeepArtifact keep_;
  std::optional<Base> base_;
  Outcome outcome_;
  /// Artifact checks that could not be made.
  Strings unchecked_;
};

}  // namespace fleet
