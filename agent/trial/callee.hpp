#pragma once

#include "agent/trial/loading.hpp"
#include "shared/judge/draws.hpp"

namespace fleet {

using message::Refusal;

/// What one process measured of one case.
struct Timing : message::Timed {
  /// Sets of outputs, between which those of every call lie.
  std::vector<Tensors> bounds;
};

/// How a case is put to a callee.
struct Question {
  /// The last of a batch, after which the runner frees its cached GPU memory.
  bool is_last = true;
  Refusal refusal = Refusal::none;
  bool weighs_memory = false;
  /// What the inputs' buffers hold in a call just before, where the case's layout reuses them.
  const CaseInputs* decoys = nullptr;
  /// Which of a random op's calls on this case it is. Each has a seed of its own.
  std::size_t turn = 0;
};

struct Answer {
  /// With any gradients. They last until clear_outputs().
  Tensors outputs;
  /// What it raised, if it turned the case down.
  std::optional<std::string> refusal;
  /// What it did to memory that it should have left alone.
  Findings misdeeds;
  /// What its process holds of the device's memory after the call, if that was asked and can be told.
  std::optional<std::int64_t> held_bytes;
  /// What a task has made its inputs.
  Strings inputs;
  /// Why wrong values may not be its fault.
  std::string doubt;
  Seconds time{0};
};

/// The op or its reference, loaded in a runner for the length of one trial. Each has `test_timeout` to itself, so
/// that a slow reference is never taken for a slow op. Calls throw RunnerFault or Stopped.
class Callee {
 public:
  /// Starts loading the code, and does not wait. See plan_loading().
  Callee(const Cell& cell, const Casting& casting, Role role, Framework framework, bool fresh, bool is_watched = false);
  /// The cell's reference.
  Callee(const Cell& cell, const Casting& casting, bool fresh)
      : Callee(cell, casting, Role::reference, cell.op.reference.framework, fresh) {}
  Callee(const Callee&) = delete;
  Callee& operator=(const Callee&) = delete;
  ~Callee();

  /// Waits for the code to load. Two callees are the same code if their results share an item.
  const Strings& identity();
  /// With the case's layouts, and with guards around the inputs.
  Answer ask(const CaseInputs& inputs, const Question& question);
  /// As a timed call is made: without those, and without gradients. The outputs last until clear_outputs().
  Tensors call(const CaseInputs& inputs);
  /// Adds what `make_inputs` makes, and a module's weights. False if it turned the case down.
  bool make_inputs(CaseInputs& inputs, Refusal refusal = Refusal::none);
  /// Puts NaN where the reference never looks. False if there is no such place.
  bool spoil_unused(CaseInputs& inputs);
  /// It adds the case's arguments to the request, and gives up all earlier outputs.
  Draw draw(const CaseInputs& inputs, message::Disturb request, std::size_t turn = 0);
  /// Runs the user's check in this process.
  message::Checked check(const CaseInputs& inputs, const Tensors& actual, const Tensors& expected);
  /// In two halves, so that several processes can rehearse a timed call at once.
  void begin_rehearsal(const CaseInputs& inputs);
  /// Whether the code has tried kernels out.
  bool await_rehearsal();
  /// Warms up, and tells the best method that the code allows. Turns follow, and then the end.
  message::Method begin_timing(const CaseInputs& inputs);
  message::Sampled take_turn(const message::TakeTurn& turn);
  Timing end_timing();
  /// Bounds that are wrong if the op works on a stream that the timer does not see. Only for a timer with events.
  std::vector<Tensors> probe_streams(const CaseInputs& inputs, const CaseInputs& decoys);
  /// Ends its process with this object, instead of keeping it for the next cell.
  void retire() { reusable_ = false; }
  /// Begins to end it now, without waiting.
  void dismiss();
  /// For the calls from here on.
  Seconds budget() const { return budget_; }
  void set_budget(Seconds budget) { budget_ = budget; }
  void clear_outputs() { runner_->arena().clear_outputs(); }
  /// Gives up the outputs that came after output_bytes() was `bytes`.
  void rewind_outputs(std::size_t bytes) { runner_->arena().rewind_outputs(bytes); }
  std::size_t output_bytes() const { return runner_->arena().output_bytes(); }

  /// The dtype in which an input of `dtype` reaches the code.
  DType carrier(DType dtype) const;
  bool on_gpu() const { return loading_.kind.gpu != nullptr; }
  bool has_used_gpu() const { return used_gpu_; }
  bool has_simulated() const { return has_simulated_; }
  bool has_bypassed_kernels() const { return has_bypassed_kernels_; }
  bool has_children() const { return has_children_; }
  /// The Triton kernels that it has launched, if its op has artifact checks.
  const std::vector<CompiledFunction>& compiled() const { return compiled_; }
  /// Whether another op's code has run in its process, and could be the cause of a fault.
  bool follows_other_ops() const;
  /// Ends with this cell.
  const std::vector<PastCell>& history() const { return runner_->history; }
  Seconds spent() const { return spent_; }

 private:
  std::vector<message::Staged> stage(const Tensors& tensors);
  const Tensors& tensors_of(const CaseInputs& inputs) const;
  message::Arguments arguments_of(const CaseInputs& inputs, std::size_t turn = 0);
  std::optional<message::Made> make(const message::Request& request);
  message::Reply receive();
  message::Reply exchange(const message::Request& request);
  Tensors adopt(const message::Left& left);
  /// A kernel's outputs have names, and those of its reference may have only places. A check gets them as they are.
  std::string name_as_op_does(const std::string& output) const;
  void add_compiled(const std::vector<CompiledFunction>& more);
  Timing take_timing(const message::Request& request);

  const Cell& cell_;
  Loading loading_;
  bool is_under_tool_;
  std::unique_ptr<Runner> runner_;
  Seconds budget_;
  Seconds spent_{0};
  std::optional<message::Loaded> loaded_;
  std::vector<CompiledFunction> compiled_;
  bool used_gpu_ = false;
  bool has_simulated_ = false;
  bool has_bypassed_kernels_ = false;
  bool has_children_ = false;
  bool reusable_ = true;
};

}  // namespace fleet
