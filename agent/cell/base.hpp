#pragma once

#include "agent/cell/job.hpp"

namespace fleet {

/// What the run's base has of one cell's op. It is checked out and built only when a comparison asks for it.
class Base {
 public:
  /// The job's shard must have a base.
  Base(const Job& job, Workspaces& workspaces, Host& host);
  Base(const Base&) = delete;
  Base& operator=(const Base&) = delete;

  /// Why there is nothing to compare with.
  struct Obstacle {
    BaseState state = BaseState::broken;
    std::string reason;
  };

  /// The op at the base, if the config there has one.
  const OpSpec* op() const { return op_; }
  /// Nothing once job() can be used. Throws Stopped, or any other exception for a fault of the machine.
  const std::optional<Obstacle>& prepare();
  /// The cell's job, with the base's op standing in.
  Job job() const;
  /// Null unless the base has the op as a kernel that compiles.
  const BuiltKernel* kernel();
  /// Whether the base's kernel fails to compile, or fails its artifact checks, in the same words.
  bool refuses_kernel_for(const std::string& reason);
  /// Runs the cell as the base has it, with its own cases and reference, to see whether a failure is new. Throws
  /// Stopped.
  bool shares(const Outcome& failure);

 private:
  const Job& job_;
  Workspaces& workspaces_;
  Host& host_;
  Shard shard_;
  std::optional<CellResult> failed_build_;
  std::string failed_compile_;
  OpSpec own_op_;
  /// Null if the base has none.
  const OpSpec* op_ = nullptr;
  std::optional<Obstacle> obstacle_;
  std::optional<Code> code_;
};

}  // namespace fleet
