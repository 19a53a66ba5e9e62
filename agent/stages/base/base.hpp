#pragma once

#include "agent/stages/build/workshop.hpp"
#include "agent/trial/errand.hpp"
#include "agent/trial/outcome.hpp"
#include "shared/protocol/agent.hpp"

namespace fleet {

/// What the run's base has of one cell's op. It is checked out and built only when a comparison asks for it.
class Base {
 public:
  /// `head` needs no workspace.
  Base(const Cell& head, bool trusted, const BaseCode& code, const Workshop& workshop);
  Base(const Base&) = delete;
  Base& operator=(const Base&) = delete;

  /// Why there is nothing to compare with.
  struct Obstacle {
    BaseState state = BaseState::broken;
    std::string reason;
  };

  /// The op at the base, if the config there has one.
  const OpSpec* op() const { return op_.is<Nothing>() ? nullptr : &op_; }

  /// Nothing once cell() can be used. Throws Stopped, or any other exception for a fault of the machine.
  const std::optional<Obstacle>& prepare();
  /// With the base's own cases and reference. It can also stand in for the head's op.
  const Cell& cell() const;

  /// Null unless the base has the op as a kernel that compiles.
  const BuiltKernel* kernel();

  /// Whether all that kept the head from being launched keeps the base from it too.
  bool shares_unlaunched(const CellResult& failure);
  /// Runs the cell as the base has it, to see whether all that is wrong with the head is wrong there too. If only
  /// some is, the failure gets a note of what is new.
  bool shares(const Errand& errand, Outcome& failure);

 private:
  const Cell& head_;
  const Workshop& workshop_;
  Revision revision_;
  OpSpec op_;
  std::optional<Obstacle> obstacle_;
  Findings of_build_;
  std::optional<Cell> cell_;
};

}  // namespace fleet
