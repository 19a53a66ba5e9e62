#include "agent/cell/callee.hpp"

#include <cstring>
#include <fstream>

#include "agent/cell/kernel.hpp"
#include "shared/base/json.hpp"
#include "shared/cases/layouts.hpp"
#include "shared/kernels/launch.hpp"
#include "shared/perf/results.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

constexpr std::size_t kMostSamples = 100;

Code code_of(const Job& job, Callee::Role role) {
  if (role == Callee::Role::op && job.stand_in != nullptr) return *job.stand_in;
  return {job.op, job.shard.settings, job.workspace, role == Callee::Role::op ? job.kernel : nullptr};
}

const EntryPoint& entry_of(const OpSpec& op, Callee::Role role) {
  if (role == Callee::Role::reference) return op.reference;
  const std::optional<EntryPoint>& entry = role == Callee::Role::op ? op.implementation : op.benchmark.rival;
  if (!entry) throw std::logic_error("the op has nothing to run");
  return *entry;
}

/// The framework that a script imports at its top level, going by its text. A wrong guess costs only time.
Framework guess_framework(const fs::path& script, const fs::path& root) {
  std::error_code missing;
  const fs::path real = fs::canonical(script, missing);
  if (missing || !is_within(real, root) || !fs::is_regular_file(real)) return Framework::numpy;
  std::ifstream file(real);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with("import ") && !line.starts_with("from ")) continue;
    std::ranges::replace_if(line, [](char c) { return c == ',' || c == '.' || c == '\r'; }, ' ');
    const Strings words = split(line, ' ');
    if (contains(words, "torch")) return Framework::pytorch;
    if (contains(words, "jax")) return Framework::jax;
    if (contains(words, "tensorflow")) return Framework::tensorflow;
  }
  return Framework::numpy;
}

RunnerKind kind_of(const Job& job, const Code& code, Callee::Role role, Framework framework) {
  const EntryPoint& entry = entry_of(code.op, role);
  const bool is_reference = role == Callee::Role::reference;
  const bool on_gpu = Callee::runs_on_gpu(job, role, framework);
  RunnerKind kind{job.shard.run, code.workspace, job.op.environment, on_gpu ? &job.device : nullptr,
                  is_reference,  framework,      framework};
  kind.variables = code.op.variables;
  if (entry.kind == EntryPoint::Kind::script) {
    // A script is forked from its runner, which must stay free of users' code and off the GPU.
    kind.framework = Framework::numpy;
    kind.preload =
        guess_framework(code.workspace->root / code.settings.directory / entry.location, code.workspace->root);
    kind.partition = "scripts";
  } else if (entry.kind == EntryPoint::Kind::file) {
    kind.partition = "folder " + fs::path(entry.location).parent_path().string();  // Neighbours may share a name.
  }
  // Such an op shows that it used the GPU only by the context that it made, and that must be its own.
  if (on_gpu && entry.kind != EntryPoint::Kind::script && framework == Framework::numpy)
    kind.partition = "op " + job.op.name;
  if (code.op.external) kind.partition += " external";
  kind.partition += job.company;
  const Tool* tool = role == Callee::Role::op ? job.tool : nullptr;
  if (tool != nullptr)
    std::tie(kind.command, kind.poisons, kind.guards) = std::tuple(tool->command, tool->poisons, false);
  if (code.kernel) {
    kind.command.insert(kind.command.end(), {own_executable(), "--run-kernels"});
    kind.api = choose_api(code.kernel->source, job.device);
    kind.device = &job.device;
    kind.preload = Framework::numpy;
  } else if (tool != nullptr) {
    kind.command.insert(kind.command.end(), {tool->python, "-m", "fleet_runner", "--serve"});
    kind.preload = Framework::numpy;
  }
  return kind;
}

}  // namespace

bool Callee::runs_on_gpu(const Job& job, Role role, Framework framework) {
  if (!job.device.is_gpu()) return false;
  if (role == Role::op || job.op.reference_on_gpu) return true;
  return role == Role::rival && (framework != Framework::numpy || job.op.benchmark.rival != job.op.reference);
}

Callee::Callee(const Job& job, Role role, Framework framework, bool fresh, bool is_watched)
    : job_(job),
      code_(code_of(job, role)),
      entry_(entry_of(code_.op, role)),
      kind_(kind_of(job, code_, role, framework)),
      runner_(job.runners.take(kind_, code_.settings, fresh || !kind_.command.empty())),
      budget_(job.shard.settings.test_timeout) {
  if (entry_.kind != EntryPoint::Kind::script) runner_->history.push_back({job.op, job.dtype, framework});
  if (!kind_.command.empty()) retire();
  if (code_.kernel) {
    const std::string& image = code_.kernel->image;
    const TensorView staged = runner_->arena().add_input("image", DType::uint8, {std::ssize(image)});
    std::memcpy(staged.data, image.data(), image.size());
    runner_->send({{"do", "load"},
                   {"image", runner_->arena().describe(staged)},
                   {"symbol", code_.kernel->functions.front().symbol}});
    return;
  }
  // A reference may well come from a library.
  runner_->send({{"do", "load"},
                 {"entry", entry_},
                 {"op", job.op.name},
                 {"external", code_.op.external || role != Role::op},
                 {"watched", is_watched}});
}

Callee::~Callee() {
  if (job_.tool != nullptr && !kind_.command.empty())
    runner_->finish(std::max(budget_, Seconds(0)), job_.log, job_.stop);
  if (!has_children_ && reusable_) job_.runners.give_back(kind_, std::move(runner_));
}

bool Callee::follows_other_ops() const {
  return std::ranges::any_of(history(), [&](const PastCell& past) { return past.op.name != job_.op.name; });
}

const Strings& Callee::identity() {
  if (!identity_) read_member(receive(), "identity", identity_.emplace());
  return *identity_;
}

DType Callee::carrier(DType dtype) const {
  if (kind_.is_reference && is_floating(dtype)) return job_.op.reference_dtype;
  if (kind_.is_reference) return dtype == DType::boolean || dtype == DType::uint64 ? dtype : DType::int64;
  const bool numpy_lacks = dtype == DType::bfloat16 || is_float8(dtype);
  return numpy_lacks && kind_.framework == Framework::numpy && entry_.kind != EntryPoint::Kind::script && !code_.kernel
             ? DType::float32
             : dtype;
}

Answer Callee::ask(const CaseInputs& inputs, const Question& question) {
  Json request = request_with(inputs, "call");
  request.update({{"last", question.is_last},
                  {"refusal", question.refusal},
                  {"weighs", question.weighs_memory},
                  {"side_stream", inputs.which().layout == Layout::side_stream},
                  {"gradients", job_.op.gradients}});
  if (question.decoys != nullptr) request["decoys"] = stage(question.decoys->tensors());
  for (std::size_t i = 0; !kind_.is_reference && i < inputs.tensors().size(); ++i) {
    const TensorView& tensor = inputs.tensors()[i];
    const InputSpec* declared = inputs.find_declared(tensor.name);
    const Layout layout = inputs.layout_of(tensor);
    Json& place = request["places"][tensor.name] = arrange(layout, tensor.shape, inputs.which().seed);
    place.update({{"in_place", declared != nullptr && declared->in_place}, {"is_vast", layout == Layout::vast}});
  }
  Answer answer;
  const Json reply = exchange(request, answer.outputs);
  try {
    read_member(reply, "refused", answer.refusal);
    read_member(reply, "misdeed", answer.misdeed);
    read_member(reply, "held", answer.held_bytes);
  } catch (const InputError& error) {
    throw RunnerFault(RunnerFault::Kind::code, std::string("garbled its runner's reply: ") + error.what());
  }
  used_gpu_ = reply.value("used_gpu", Json()) == true || used_gpu_;
  return answer;
}

Tensors Callee::call(const CaseInputs& inputs) {
  Tensors outputs;
  exchange(request_with(inputs, "call"), outputs);
  return outputs;
}

bool Callee::make_inputs(CaseInputs& inputs, Refusal refusal) {
  Json request = request_with(inputs, "make_inputs");
  request.update({{"entry", job_.op.make_inputs},
                  {"dims", inputs.which().dims},
                  {"seed", inputs.which().seed},
                  {"dtype", job_.dtype},
                  {"refusal", refusal}});
  Tensors made;
  const Json reply = exchange(request, made);
  if (reply.contains("refused")) return false;
  std::vector<Scalar> scalars;
  read_member(reply, "scalars", scalars);
  inputs.merge(made, scalars);
  return true;
}

bool Callee::spoil_unused(CaseInputs& inputs) {
  Tensors spoilt;
  exchange(request_with(inputs, "spoil_unused"), spoilt);
  inputs.overwrite(spoilt);
  return !spoilt.empty();
}

Draw Callee::draw(const CaseInputs& inputs, const Disturbance& disturbance, bool with_gradients) {
  clear_outputs();
  Json request = request_with(inputs, "draw");
  request.update({{"grain", disturbance.grain},
                  {"turn", disturbance.turn},
                  {"dtypes", disturbance.dtypes},
                  {"seed", inputs.which().seed},
                  {"dtype", job_.dtype},
                  {"precision", job_.op.checks.precision},
                  {"gradients", with_gradients ? job_.op.gradients : Strings{}}});
  Draw draw;
  const Json reply = exchange(request, draw.outputs);
  std::size_t keys = 0;
  read_member(reply, "keys", keys);
  read_member(reply, "saw_steps", draw.saw_steps);
  read_member(reply, "chosen", draw.chosen);
  read_member(reply, "overflows", draw.overflows);
  const auto first_key = draw.outputs.end() - static_cast<std::ptrdiff_t>(std::min(keys, draw.outputs.size()));
  draw.keys.assign(first_key, draw.outputs.end());
  draw.outputs.erase(first_key, draw.outputs.end());
  return draw;
}

void Callee::begin_rehearsal(const CaseInputs& inputs) {
  runner_->send(request_with(inputs, "rehearse"));
}

void Callee::await_rehearsal() {
  receive();
}

void Callee::dismiss() {
  retire();
  runner_->release();
}

Timing Callee::time(const CaseInputs& inputs) {
  clear_outputs();
  Timing timing;
  const Json reply = exchange_for_bounds(request_with(inputs, "time"), timing.bounds);
  try {
    read_member(reply, "timer", timing.timer);
    read_member(reply, "samples", timing.samples);
    read_member(reply, "escaped", timing.escaped);
    read_member(reply, "versions", timing.versions);
    if (timing.samples.size() > kMostSamples || !are_times({timing.samples})) throw InputError("they are not times");
  } catch (const InputError& error) {
    throw RunnerFault(RunnerFault::Kind::code, std::string("garbled its samples: ") + error.what());
  }
  return timing;
}

std::vector<Tensors> Callee::probe_streams(const CaseInputs& inputs, const CaseInputs& decoys) {
  clear_outputs();
  Json request = request_with(inputs, "probe_streams");
  request["decoys"] = stage(decoys.tensors());
  std::vector<Tensors> bounds;
  exchange_for_bounds(request, bounds);
  return bounds;
}

Json Callee::stage(const Tensors& tensors) {
  Arena& arena = runner_->arena();
  Json staged = Json::array();
  for (const TensorView& input : tensors) {
    DType dtype = carrier(input.dtype);
    if (kind_.is_reference && input.size() > kMostWidened)
      dtype = is_floating(input.dtype) ? DType::float32 : input.dtype;
    const TensorView copy = arena.add_input(input.name, dtype, input.shape);
    convert(input, copy);
    staged.push_back(arena.describe(copy));
  }
  return staged;
}

Json Callee::request_with(const CaseInputs& inputs, const char* action) {
  identity();
  runner_->arena().clear_inputs();
  Json request{{"do", action},
               {"inputs", stage(inputs.tensors())},
               {"scalars", inputs.scalars()},
               {"free", runner_->arena().next_output()}};
  if (code_.kernel && code_.op.kernel)
    request["launch"] =
        resolve_launch(*code_.op.kernel, job_.dtype, inputs.which().dims, inputs.tensors(), inputs.scalars());
  return request;
}

Json Callee::receive() {
  const Seconds before = budget_;
  try {
    Json reply = runner_->receive(budget_, job_.log, job_.stop);
    spent_ += before - budget_;
    return reply;
  } catch (const RunnerFault&) {
    spent_ += before - budget_;
    throw;
  }
}

Json Callee::exchange_for_bounds(const Json& request, std::vector<Tensors>& bounds) {
  Tensors outputs;
  Json reply = exchange(request, outputs);
  const auto middle = outputs.begin() + (std::ssize(outputs) / 2);
  bounds = reply.value("sets", Json()) == 2 ? std::vector<Tensors>{{outputs.begin(), middle}, {middle, outputs.end()}}
                                            : std::vector<Tensors>{outputs};
  return reply;
}

Json Callee::exchange(const Json& request, Tensors& outputs) {
  runner_->send(request);
  Json reply = receive();
  try {
    read_member(reply, "has_children", has_children_);
    for (const Json& output : reply.value("outputs", Json::array()))
      outputs.push_back(runner_->arena().adopt_output(output));
  } catch (const InputError& error) {
    retire();
    throw RunnerFault(RunnerFault::Kind::code, std::string("gave an output that cannot be read: ") + error.what());
  }
  return reply;
}

}  // namespace fleet
