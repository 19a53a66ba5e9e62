#include "agent/trial/callee.hpp"

#include "shared/base/random.hpp"
#include "shared/cases/layouts.hpp"
#include "shared/perf/results.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

constexpr std::size_t kMostCompiled = 100'000;

}  // namespace

Callee::Callee(const Cell& cell, const Casting& casting, Role role, Framework framework, bool fresh, bool is_watched)
    : cell_(cell),
      loading_(plan_loading(cell, casting, role, framework, is_watched)),
      is_under_tool_(role == Role::op && casting.tool != nullptr),
      runner_(cell.at.runners.take(
          loading_.kind, role == Role::op && casting.stand_in != nullptr ? casting.stand_in->settings : cell.settings,
          fresh || !loading_.kind.command.empty())),
      budget_(cell.timeout()) {
  if (loading_.keeps_state) runner_->history.push_back({cell.op, cell.dtype, framework});
  if (!loading_.kind.command.empty()) retire();
  runner_->send(loading_.request(runner_->arena()));
}

Callee::~Callee() {
  Ledger& ledger = *cell_.at.ledger;
  Usage& usage = runner_->usage;
  ledger.start_up += std::exchange(runner_->start_up, {});
  ledger.usage.add(usage);
  usage.roots.clear();
  usage.specialisations.clear();
  usage.compiling_seconds = 0;
  if (is_under_tool_) runner_->finish(std::max(budget_, Seconds(0)), cell_.at.log, cell_.at.stop);
  if (!has_children_ && reusable_) cell_.at.runners.give_back(loading_.kind, std::move(runner_));
}

bool Callee::follows_other_ops() const {
  return std::ranges::any_of(history(), [&](const PastCell& past) { return past.op.name != cell_.op.name; });
}

const Strings& Callee::identity() {
  if (!loaded_) loaded_ = expect_reply<message::Loaded>(receive());
  return loaded_->identity;
}

DType Callee::carrier(DType dtype) const {
  const RunnerKind& kind = loading_.kind;
  if (kind.is_reference && is_floating(dtype)) return cell_.op.reference.dtype;
  if (kind.is_reference) return dtype == DType::boolean || dtype == DType::uint64 ? dtype : DType::int64;
  if (is_packed(dtype)) return is_floating(dtype) ? DType::float32 : DType::int8;
  return !traits(dtype).in_numpy && kind.framework == Framework::numpy && !loading_.takes_bytes ? DType::float32
                                                                                                : dtype;
}

Answer Callee::ask(const CaseInputs& inputs, const Question& question) {
  message::Call request{.given = arguments_of(inputs, question.turn),
                        .is_last = question.is_last,
                        .refusal = question.refusal,
                        .weighs = question.weighs_memory,
                        .on_side_stream = inputs.which().layout == Layout::side_stream,
                        .gradients = cell_.op.checks.gradients};
  if (question.decoys != nullptr) request.decoys = stage(tensors_of(*question.decoys));
  for (const TensorView& tensor : loading_.kind.is_reference ? Tensors{} : tensors_of(inputs)) {
    const InputSpec* declared = inputs.find_declared(tensor.name);
    const Layout layout = inputs.layout_of(tensor);
    request.places[tensor.name] = {arrange(layout, tensor.shape, inputs.which().seed),
                                   declared != nullptr && declared->in_place, layout == Layout::vast};
  }

  const Seconds before = spent_;
  const message::Reply reply = exchange(request);
  if (const auto* refused = std::get_if<message::Refused>(&reply)) return {.refusal = refused->raised};
  const auto returned = expect_reply<message::Returned>(reply);
  used_gpu_ = used_gpu_ || returned.used_gpu;
  has_simulated_ = has_simulated_ || returned.simulated;
  has_bypassed_kernels_ = has_bypassed_kernels_ || returned.bypassed;
  add_compiled(returned.compiled);
  Answer answer{.outputs = adopt(returned.left),
                .held_bytes = returned.held_bytes,
                .doubt = abridged(returned.doubt, 600),
                .time = spent_ - before};
  for (const auto& input : returned.inputs) answer.inputs.push_back(abridged(input, 200));
  for (const message::Misdeed& each : returned.misdeeds)
    answer.misdeeds.push_back({each.kind, abridged(each.output, 200), "", abridged(each.detail, 400)});
  return answer;
}

Tensors Callee::call(const CaseInputs& inputs) {
  return adopt(expect_reply<message::Returned>(exchange(message::Call{arguments_of(inputs)})).left);
}

bool Callee::make_inputs(CaseInputs& inputs, Refusal refusal) {
  if (const std::optional<EntryPoint>& maker = cell_.op.space.make_inputs) {
    const std::optional<message::Made> made = make(message::MakeInputs{arguments_of(inputs), *maker, refusal});
    if (!made) return false;
    inputs.merge(adopt(made->left), made->scalars);
  }
  identity();
  if (!loaded_ || !loaded_->is_module) return true;
  const std::optional<message::Made> made = make(message::MakeWeights{arguments_of(inputs), refusal});
  if (made) inputs.add_weights(adopt(made->left), made->trained);
  return made.has_value();
}

std::optional<message::Made> Callee::make(const message::Request& request) {
  const message::Reply reply = exchange(request);
  if (std::holds_alternative<message::Refused>(reply)) return std::nullopt;
  return expect_reply<message::Made>(reply);
}

bool Callee::spoil_unused(CaseInputs& inputs) {
  const Tensors spoilt = adopt(expect_reply<message::Made>(exchange(message::SpoilUnused{arguments_of(inputs)})).left);
  inputs.overwrite(spoilt);
  return !spoilt.empty();
}

message::Checked Callee::check(const CaseInputs& inputs, const Tensors& actual, const Tensors& expected) {
  const EntryPoint entry = cell_.op.checks.check.value_or(EntryPoint{});
  return expect_reply<message::Checked>(
      exchange(message::Check{arguments_of(inputs), entry, stage(actual), stage(expected)}));
}

Draw Callee::draw(const CaseInputs& inputs, message::Disturb request, std::size_t turn) {
  clear_outputs();
  request.given = arguments_of(inputs, turn);
  auto drawn = expect_reply<message::Drawn>(exchange(request));
  for (std::string& output : drawn.chosen) output = name_as_op_does(output);
  const Tensors all = adopt(drawn.left);
  const auto first_key = all.end() - static_cast<std::ptrdiff_t>(std::min(drawn.keys, all.size()));
  return {{all.begin(), first_key}, {first_key, all.end()}, drawn.saw_steps,
          drawn.overflows,          drawn.chosen,           drawn.terms};
}

void Callee::begin_rehearsal(const CaseInputs& inputs) {
  runner_->send(message::Rehearse{arguments_of(inputs)});
}

bool Callee::await_rehearsal() {
  return expect_reply<message::Rehearsed>(receive()).is_tuned;
}

void Callee::dismiss() {
  retire();
  runner_->release();
}

message::Method Callee::begin_timing(const CaseInputs& inputs) {
  clear_outputs();
  const message::Time request{arguments_of(inputs), has_freedom(cell_.op.checks)};
  return expect_reply<message::Sampled>(exchange(request)).method;
}

message::Sampled Callee::take_turn(const message::TakeTurn& turn) {
  auto sampled = expect_reply<message::Sampled>(exchange(turn));
  if (sampled.samples.size() > turn.most || !are_times({sampled.samples}))
    throw RunnerFault(RunnerFault::Kind::code, "garbled its samples: they are not times");
  return sampled;
}

Timing Callee::end_timing() {
  Timing timing = take_timing(message::EndTiming{});
  add_compiled(timing.compiled);
  for (KernelTime& kernel : timing.kernels) {
    kernel.name = abridged(kernel.name, 300);
    if (kernel.grid.size() > 3 || kernel.block.size() > 3 || !is_time(kernel.microseconds + 1))
      throw RunnerFault(RunnerFault::Kind::code, "garbled its kernels' times");
  }
  return timing;
}

void Callee::add_compiled(const std::vector<CompiledFunction>& more) {
  if (compiled_.size() + more.size() > kMostCompiled)
    throw RunnerFault(RunnerFault::Kind::code, "launched more Triton kernels than can be checked");
  for (const CompiledFunction& each : more) compiled_.emplace_back(each).symbol = abridged(each.symbol, 200);
}

std::vector<Tensors> Callee::probe_streams(const CaseInputs& inputs, const CaseInputs& decoys) {
  clear_outputs();
  const bool keeps_last = has_freedom(cell_.op.checks);
  return take_timing(message::ProbeStreams{arguments_of(inputs), stage(tensors_of(decoys)), keeps_last}).bounds;
}

std::vector<message::Staged> Callee::stage(const Tensors& tensors) {
  Arena& arena = runner_->arena();
  std::vector<message::Staged> staged;
  for (const TensorView& input : tensors) {
    DType dtype = carrier(input.dtype);
    if (loading_.kind.is_reference && input.size() > kMostWidened)
      dtype = is_floating(input.dtype) ? DType::float32 : is_packed(input.dtype) ? DType::int8 : input.dtype;
    const TensorView copy = arena.add_input(input.name, dtype, input.shape);
    convert(input, copy);
    staged.push_back(arena.describe(copy));
  }
  return staged;
}

const Tensors& Callee::tensors_of(const CaseInputs& inputs) const {
  return loading_.takes_packed ? inputs.stored() : inputs.tensors();
}

message::Arguments Callee::arguments_of(const CaseInputs& inputs, std::size_t turn) {
  identity();
  runner_->arena().clear_inputs();
  const Case& which = inputs.which();
  message::Arguments given{.inputs = stage(tensors_of(inputs)),
                           .scalars = inputs.scalars(),
                           .free = runner_->arena().next_output(),
                           .seed = which.seed,
                           .dims = which.dims,
                           .init = resolve_scalars(cell_.op.space.init, which.dims),
                           .trained = inputs.trained(),
                           .is_varied = which.values != ValueKind::normal};
  if (const Checks& checks = cell_.op.checks; checks.random) {
    const bool is_reference = loading_.kind.is_reference;
    Random random(which.seed + (std::uint64_t{turn} << 32U), is_reference ? "reference" : "op");
    const auto seed = static_cast<std::uint32_t>(random.next() >> 33U);
    // An op that reads a generator and fails to advance it must be seen to repeat itself.
    if (is_reference || turn == 0) given.entropy = seed;
    for (Scalar& scalar : given.scalars) {
      if (scalar.name == checks.seed_argument) scalar.literal = std::to_string(seed);
    }
  }
  if (loading_.launch) given.launch = loading_.launch(inputs, given.scalars);
  return given;
}

message::Reply Callee::receive() {
  const Seconds before = budget_;
  try {
    message::Reply reply = runner_->receive(budget_, cell_.at.log, cell_.at.stop);
    spent_ += before - budget_;
    return reply;
  } catch (const RunnerFault&) {
    spent_ += before - budget_;
    throw;
  }
}

message::Reply Callee::exchange(const message::Request& request) {
  runner_->send(request);
  return receive();
}

Tensors Callee::adopt(const message::Left& left) {
  has_children_ = left.has_children;
  Tensors outputs;
  try {
    for (const message::Staged& output : left.outputs) outputs.push_back(runner_->arena().adopt_output(output));
  } catch (const InputError& error) {
    retire();
    throw RunnerFault(RunnerFault::Kind::code, std::string("gave an output that cannot be read: ") + error.what());
  }
  for (TensorView& output : outputs) output.name = name_as_op_does(output.name);
  return outputs;
}

std::string Callee::name_as_op_does(const std::string& output) const {
  const auto* kernel = cell_.op.as<KernelSpec>();
  if (kernel == nullptr || kernel->outputs.size() < 2 || cell_.op.checks.check) return output;
  const auto place = parse_count(output);
  return place && *place < std::ssize(kernel->outputs) ? kernel->outputs.begin()[*place].name : output;
}

Timing Callee::take_timing(const message::Request& request) {
  Timing timing{expect_reply<message::Timed>(exchange(request))};
  const Tensors outputs = adopt(timing.left);
  const auto middle = outputs.begin() + (std::ssize(outputs) / 2);
  timing.bounds = timing.sets == 2 ? std::vector<Tensors>{{outputs.begin(), middle}, {middle, outputs.end()}}
                                   : std::vector<Tensors>{outputs};
  return timing;
}

}  // namespace fleet
