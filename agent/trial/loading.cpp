#include "agent/trial/loading.hpp"

#include <fmt/core.h>

#include <cstring>
#include <fstream>

#include "shared/base/names.hpp"

namespace fleet {
namespace {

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

/// The device's preferred one among those that can run the source.
Api require_api(const KernelSource& source, const Device& device) {
  if (const std::optional<Api> api = source.api_on(device)) return *api;
  throw std::runtime_error(fmt::format("{} has no driver for {}", device.id, name_of(source.apis().front())));
}

Body body_of(const EntryPoint& entry) {
  return entry.kind == EntryPoint::Kind::script ? Body(Script{entry}) : Body(Callable{entry});
}

message::Load describe_load(const Cell& cell, Role role) {
  const OpSpec& op = cell.op;
  const bool is_op = role == Role::op;
  message::Load load{.op = op.name,
                     .is_op = is_op,
                     .dtype = cell.dtype,
                     .carrier = role == Role::reference ? op.reference.dtype : cell.dtype,
                     .training = op.space.training};
  for (const InputSpec& input : op.space.inputs) {
    if (input.in_place) load.in_place.push_back(input.name);
    if (input.fill == Fill::output) load.buffers.push_back(input.name);
  }
  if (op.space.is_task) load.task = op.reference.entry;
  if (is_op) load.subset = op.checks.subset;
  if (const ArtifactChecks* checks = is_op ? cell.artifact_checks() : nullptr) {
    Strings& patterns = load.patterns.emplace(checks->required_patterns);
    patterns.insert(patterns.end(), checks->forbidden_patterns.begin(), checks->forbidden_patterns.end());
  }
  return load;
}

/// Completes a loading for one kind of body.
struct Loader {
  const Cell& cell;
  const Code& code;
  const Tool* tool;
  message::Load load;
  Loading& loading;

  void operator()(const Callable& callable) const {
    RunnerKind& kind = loading.kind;
    // Neighbours may share a name.
    if (callable.entry.kind == EntryPoint::Kind::file)
      kind.partition = "folder " + fs::path(callable.entry.location).parent_path().string();
    // The context by which a numpy op shows that it used the GPU, and the kernels that a runner has launched, must be
    // the cell's own.
    if (load.patterns || (kind.gpu != nullptr && kind.framework == Framework::numpy))
      kind.partition = fmt::format("op {} {}", cell.op.name, name_of(cell.dtype));
    load_in_python(callable.entry);
  }

  /// It is forked from its runner, which must stay free of users' code and off the GPU.
  void operator()(const Script& script) const {
    const fs::path& root = code.workspace->root;
    loading.kind.framework = Framework::numpy;
    loading.kind.preload = guess_framework(root / code.settings.directory / script.entry.location, root);
    loading.kind.partition = "scripts";
    loading.takes_bytes = true;
    loading.keeps_state = false;
    load_in_python(script.entry);
  }

  void operator()(const KernelSpec& kernel) const {
    RunnerKind& kind = loading.kind;
    kind.command.insert(kind.command.end(), {own_executable(), message::kKernelRunnerFlag});
    kind.api = require_api(code.kernel->source, cell.at.device);
    kind.device = &cell.at.device;
    loading.takes_bytes = true;
    loading.request = [built = code.kernel](Arena& arena) {
      const TensorView staged = arena.add_input("image", DType::uint8, {std::ssize(built->image)});
      std::memcpy(staged.data, built->image.data(), built->image.size());
      return message::LoadKernel{arena.describe(staged), built->functions.front().symbol};
    };
    loading.launch = [&kernel, dtype = cell.dtype](const CaseInputs& inputs, const std::vector<Scalar>& scalars) {
      return resolve_launch(kernel, dtype, inputs.which().dims, inputs.stored(), scalars);
    };
  }

  void operator()(const Nothing& /*body*/) const { throw std::logic_error("the op has nothing to run"); }
  void operator()(const SuiteSpec& /*body*/) const { throw std::logic_error("a suite has no runner"); }

  void load_in_python(const EntryPoint& entry) const {
    message::Load request = load;
    request.entry = entry;
    loading.request = [request](Arena& /*arena*/) { return request; };
    if (tool == nullptr) return;
    loading.kind.command.insert(loading.kind.command.end(), {tool->python, "-m", "fleet_runner", "--serve"});
    loading.kind.preload = Framework::numpy;
  }
};

}  // namespace

bool runs_on_gpu(const Cell& cell, Role role, Framework framework) {
  if (!cell.at.device.is_gpu()) return false;
  if (role == Role::op || cell.op.reference.on_gpu) return true;
  return role == Role::rival && (framework != Framework::numpy || cell.op.benchmark.rival != cell.op.reference.entry);
}

Loading plan_loading(const Cell& cell, const Casting& casting, Role role, Framework framework, bool is_watched) {
  const bool is_op = role == Role::op;
  const Code& code = is_op && casting.stand_in != nullptr ? *casting.stand_in : cell;
  const Tool* tool = is_op ? casting.tool : nullptr;
  Loading loading{{.run = cell.at.run,
                   .workspace = code.workspace,
                   .gpu = runs_on_gpu(cell, role, framework) ? &cell.at.device : nullptr,
                   .is_reference = role == Role::reference,
                   .framework = framework,
                   .preload = framework,
                   .variables = code.op.variables,
                   .secrets = cell.at.secrets,
                   .runs_tool = tool != nullptr}};
  RunnerKind& kind = loading.kind;
  if (tool != nullptr)
    std::tie(kind.command, kind.poisons, kind.guards) = std::tuple(tool->command, tool->poisons, false);

  const EntryPoint& other = cell.op.reference.entry;
  loading.takes_packed = is_op || (role == Role::rival && cell.op.benchmark.rival != other);
  message::Load load = describe_load(cell, role);
  load.external = code.op.external || !is_op;  // A reference may well come from a library.
  load.watched = is_watched;
  const Loader loader{cell, code, tool, std::move(load), loading};
  if (is_op) std::visit(loader, code.op.body);
  if (!is_op) std::visit(loader, body_of(role == Role::rival ? cell.op.benchmark.rival.value_or(other) : other));
  kind.partition += (code.op.external ? " external" : "") + casting.company;
  return loading;
}

}  // namespace fleet
