#pragma once

#include <variant>

#include "agent/system/runner_fault.hpp"
#include "shared/arch/device.hpp"
#include "shared/base/members.hpp"
#include "shared/cases/launch.hpp"
#include "shared/cases/layouts.hpp"
#include "shared/judge/draws.hpp"
#include "shared/judge/finding.hpp"
#include "shared/kernels/compiler.hpp"
#include "shared/perf/benchmark.hpp"
#include "shared/protocol/usage.hpp"
#include "shared/spec/op_spec.hpp"

namespace fleet::message {

// All that the agent and a runner say to each other. fleet_runner/messages.py has the same types.

/// The first argument that makes fleet-agent a native kernel's runner.
constexpr const char* kKernelRunnerFlag = "--run-kernels";

/// What a runner is started with.
struct Start {
  std::string root;
  std::string directory;
  Strings python_path;
  /// See find_importables().
  Variables packages;
  Framework framework = Framework::numpy;
  bool is_reference = false;
  bool on_gpu = false;
  Vendor vendor = Vendor::cpu;
  /// The program that it becomes, given this message and its descriptors. Empty: it stays the Python that it is.
  Strings command;
  /// The program that its keeper becomes if processes are left.
  Strings sweeper;
  /// Those that differ among the runners of one parent.
  Variables variables;
  std::vector<DTypeTraits> dtypes = dtype_table();
  // The rest is for a native kernel.
  std::optional<Api> api;
  std::optional<Device> device;
  bool poisons = true;
  bool guards = true;
  FLEET_MEMBERS(root, directory, python_path, packages, framework, is_reference, on_gpu, vendor, command, sweeper,
                variables, dtypes, api, device, poisons, guards);
};

/// A tensor in the arena.
struct Staged {
  std::string name;
  DType dtype = DType::float32;
  Shape shape;
  std::size_t offset = 0;
  FLEET_MEMBERS(name, dtype, shape, offset);
};

struct Arguments {
  std::vector<Staged> inputs;
  std::vector<Scalar> scalars;
  /// Where in the arena the outputs begin.
  std::size_t free = 0;
  /// Set for a native kernel.
  std::optional<Launch> launch;
  /// A module is constructed once for each case, as these tell them apart.
  std::uint32_t seed = 0;
  DimValues dims;
  std::vector<Scalar> init;
  /// The weights that have gradients.
  Strings trained;
  /// A task's random tensors take their values from the inputs.
  bool is_varied = false;
  /// What the frameworks' own generators are seeded with before the call. Unset: they go on as they are.
  std::optional<std::uint32_t> entropy;
  FLEET_MEMBERS(inputs, scalars, free, launch, seed, dims, init, trained, is_varied, entropy);
};

/// How an input is laid out for the op.
struct Place {
  Arrangement arrangement;
  bool in_place = false;
  bool is_vast = false;
  FLEET_MEMBERS(arrangement, in_place, is_vast);
};

/// Which exceptions only turn a case down. The reference may raise any on a case that the config did not ask for.
FLEET_ENUM(Refusal, none, before_work, any);

// Requests. Each may be answered by Faulted, in place of the reply that its comment names.

/// Loaded.
struct Load {
  static constexpr const char* kTag = "load";
  EntryPoint entry;
  std::string op;
  bool external = false;
  /// What it allocates is poisoned and guarded.
  bool watched = false;
  /// Otherwise it is a reference, which need not take every argument.
  bool is_op = false;
  /// The cell's, and that in which this side computes.
  DType dtype = DType::float32;
  DType carrier = DType::float32;
  bool training = true;
  /// The inputs that code which returns nothing has its results in, and among them, those that are only for results.
  Strings in_place;
  Strings buffers;
  /// The task's file, if the code is its Model or a solution.
  std::optional<EntryPoint> task;
  std::vector<Subset> subset;
  /// Set if its Triton kernels are to be told of, with which of these their assembly holds.
  std::optional<Strings> patterns;
  FLEET_MEMBERS(entry, op, external, watched, is_op, dtype, carrier, training, in_place, buffers, task, subset,
                patterns);
};

/// Loaded.
struct LoadKernel {
  static constexpr const char* kTag = "load_kernel";
  Staged image;
  std::string symbol;
  FLEET_MEMBERS(image, symbol);
};

/// Returned, or Refused.
struct Call {
  static constexpr const char* kTag = "call";
  Arguments given;
  /// The runner then frees its cached GPU memory.
  bool is_last = true;
  Refusal refusal = Refusal::none;
  bool weighs = false;
  bool on_side_stream = false;
  Strings gradients;
  /// What the inputs' buffers hold in a call just before.
  std::optional<std::vector<Staged>> decoys;
  std::map<std::string, Place> places;
  FLEET_MEMBERS(given, is_last, refusal, weighs, on_side_stream, gradients, decoys, places);
};

/// Made, or Refused.
struct MakeInputs {
  static constexpr const char* kTag = "make_inputs";
  Arguments given;
  EntryPoint entry;
  Refusal refusal = Refusal::none;
  FLEET_MEMBERS(given, entry, refusal);
};

/// Made: a module's weights and buffers, or Refused.
struct MakeWeights {
  static constexpr const char* kTag = "make_weights";
  Arguments given;
  Refusal refusal = Refusal::none;
  FLEET_MEMBERS(given, refusal);
};

/// Checked.
struct Check {
  static constexpr const char* kTag = "check";
  Arguments given;
  EntryPoint entry;
  std::vector<Staged> actual;
  std::vector<Staged> expected;
  FLEET_MEMBERS(given, entry, actual, expected);
};

/// Made: the inputs, with NaN where the reference never looks.
struct SpoilUnused {
  static constexpr const char* kTag = "spoil_unused";
  Arguments given;
  FLEET_MEMBERS(given);
};

/// Drawn: the reference's outputs, under the errors of rounding.
struct Disturb {
  static constexpr const char* kTag = "disturb";
  Arguments given;
  Grain grain = Grain::fine;
  int turn = 0;
  /// By input, the dtype in which what is made from it is rounded. The others are exact.
  std::map<std::string, DType> dtypes;
  std::uint32_t seed = 0;
  DType dtype = DType::float32;
  std::vector<Precision> precision;
  Strings gradients;
  FLEET_MEMBERS(given, grain, turn, dtypes, seed, dtype, precision, gradients);
};

/// Rehearsed.
struct Rehearse {
  static constexpr const char* kTag = "rehearse";
  Arguments given;
  FLEET_MEMBERS(given);
};

/// Sampled, without samples: it has warmed up, and is ready for turns.
struct Time {
  static constexpr const char* kTag = "time";
  Arguments given;
  /// The outputs are the last call's, since bounds over all calls would mean nothing.
  bool keeps_last = false;
  FLEET_MEMBERS(given, keeps_last);
};

/// How calls are timed. Only times by one method can be compared.
struct Method {
  Timer timer = Timer::kernels;
  /// Each turn has a stream of its own.
  bool rotates = true;

  bool operator==(const Method&) const = default;
  /// The best that both allow.
  Method shared_with(Method other) const { return {std::max(timer, other.timer), rotates && other.rotates}; }
  FLEET_MEMBERS(timer, rotates);
};

/// Sampled.
struct TakeTurn {
  static constexpr const char* kTag = "take_turn";
  /// The best that it may use.
  Method method;
  std::size_t number = 0;
  /// It takes the most samples that fit in the seconds, but no fewer than the fewest.
  std::size_t fewest = 1;
  std::size_t most = 1;
  double seconds = 0;
  FLEET_MEMBERS(method, number, fewest, most, seconds);
};

/// Timed.
struct EndTiming {
  static constexpr const char* kTag = "end_timing";
  FLEET_MEMBERS();
};

/// Timed.
struct ProbeStreams {
  static constexpr const char* kTag = "probe_streams";
  Arguments given;
  std::vector<Staged> decoys;
  bool keeps_last = false;
  FLEET_MEMBERS(given, decoys, keeps_last);
};

/// Measured.
struct MeasurePeaks {
  static constexpr const char* kTag = "measure_peaks";
  DType dtype = DType::float32;
  FLEET_MEMBERS(dtype);
};

using Request = std::variant<Load, LoadKernel, Call, MakeInputs, MakeWeights, Check, SpoilUnused, Disturb, Rehearse,
                             Time, TakeTurn, EndTiming, ProbeStreams, MeasurePeaks>;

// Replies.

/// What a request has left behind.
struct Left {
  /// In the order in which they lie in the arena.
  std::vector<Staged> outputs;
  bool has_children = false;
  FLEET_MEMBERS(outputs, has_children);
};

/// What the op did to memory that it should have left alone. The members are a Finding's.
struct Misdeed {
  FindingKind kind = FindingKind::overrun;
  std::string output;
  std::string detail;
  FLEET_MEMBERS(kind, output, detail);
};

/// A runner also says this once it has started.
struct Ready {
  static constexpr const char* kTag = "ready";
  FLEET_MEMBERS();
};

struct Loaded {
  static constexpr const char* kTag = "loaded";
  /// Two runners have the same code if these share an item.
  Strings identity;
  /// It has weights to make.
  bool is_module = false;
  FLEET_MEMBERS(identity, is_module);
};

struct Returned {
  static constexpr const char* kTag = "returned";
  Left left;
  bool used_gpu = false;
  std::vector<Misdeed> misdeeds;
  /// Of the device's memory, if that was asked and can be told.
  std::optional<std::int64_t> held_bytes;
  /// A Triton kernel ran in the interpreter.
  bool simulated = false;
  /// The inputs that a task has made, such as "x: float32[7, 128]".
  Strings inputs;
  /// On the CPU, it did without kernels that it would have run on a GPU.
  bool bypassed = false;
  /// Why wrong values may not be its fault.
  std::string doubt;
  /// The Triton kernels that it has launched and not yet told of, if that was asked.
  std::vector<CompiledFunction> compiled;
  FLEET_MEMBERS(left, used_gpu, misdeeds, held_bytes, simulated, inputs, bypassed, doubt, compiled);
};

struct Refused {
  static constexpr const char* kTag = "refused";
  std::string raised;
  FLEET_MEMBERS(raised);
};

struct Made {
  static constexpr const char* kTag = "made";
  Left left;
  std::vector<Scalar> scalars;
  Strings trained;
  FLEET_MEMBERS(left, scalars, trained);
};

struct Checked {
  static constexpr const char* kTag = "checked";
  /// How the check ended: by returning, by an assertion, by another exception, or in a way that it cannot have meant.
  enum class Ending : std::uint8_t { accepted, asserted, raised, mistaken };
  Ending ending = Ending::accepted;
  std::string message;
  /// "refs.py:12"
  std::string place;
  std::string trace;
  FLEET_MEMBERS(ending, message, place, trace);
};

constexpr auto enum_names(Checked::Ending /*tag*/) {
  return std::array{"accepted", "asserted", "raised", "mistaken"};
}

/// The members are a Draw's.
struct Drawn {
  static constexpr const char* kTag = "drawn";
  Left left;
  /// The last so many outputs are keys.
  std::size_t keys = 0;
  bool saw_steps = true;
  bool overflows = false;
  Strings chosen;
  std::optional<double> terms;
  FLEET_MEMBERS(left, keys, saw_steps, overflows, chosen, terms);
};

struct Rehearsed {
  static constexpr const char* kTag = "rehearsed";
  /// As in Timed.
  bool is_tuned = false;
  FLEET_MEMBERS(is_tuned);
};

struct Sampled {
  static constexpr const char* kTag = "sampled";
  Method method;
  Values samples;
  FLEET_MEMBERS(method, samples);
};

struct Timed {
  static constexpr const char* kTag = "timed";
  Left left;
  /// With 2, the outputs are each element's least value, and then its greatest.
  int sets = 1;
  /// The device was still at work when the timer stopped.
  bool escaped = false;
  /// The process has tried kernels out, and chosen among them.
  bool is_tuned = false;
  std::vector<KernelTime> kernels;
  std::vector<CompiledFunction> compiled;
  Variables versions;
  FLEET_MEMBERS(left, sets, escaped, is_tuned, kernels, compiled, versions);
};

/// Both are 0 for a dtype that has no matrix product.
struct Measured {
  static constexpr const char* kTag = "measured";
  double flops_per_second = 0;
  double bytes_per_second = 0;
  FLEET_MEMBERS(flops_per_second, bytes_per_second);
};

/// No reply by itself, but any number of these may come before one.
struct Used {
  static constexpr const char* kTag = "used";
  Usage usage;
  FLEET_MEMBERS(usage);
};

/// A runner's last reply. The members are a RunnerFault's.
struct Faulted {
  static constexpr const char* kTag = "faulted";
  RunnerFault::Kind kind = RunnerFault::Kind::code;
  std::string message;
  std::string trace;
  std::string exception;
  std::string statement;
  /// Only what it printed can explain it.
  bool see_output = false;
  FLEET_MEMBERS(kind, message, trace, exception, statement, see_output);
};

using Reply = std::variant<Ready, Loaded, Returned, Refused, Made, Checked, Drawn, Rehearsed, Sampled, Timed, Measured,
                           Used, Faulted>;

}  // namespace fleet::message
