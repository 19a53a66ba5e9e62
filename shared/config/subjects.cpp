#include "shared/config/subjects.hpp"

#include <fmt/core.h>

#include <cmath>

#include "shared/cases/case.hpp"
#include "shared/cases/launch.hpp"
#include "shared/config/benchmark.hpp"
#include "shared/config/environments.hpp"
#include "shared/config/expectations.hpp"
#include "shared/config/inputs.hpp"
#include "shared/config/kernel_launch.hpp"
#include "shared/config/kernel_sources.hpp"
#include "shared/config/kernelbench.hpp"
#include "shared/config/keys.hpp"
#include "shared/config/limits.hpp"
#include "shared/config/stages.hpp"
#include "shared/config/suites.hpp"
#include "shared/config/twins.hpp"

namespace fleet {
namespace {

EntryPoint as_script(const Node& node) {
  return {EntryPoint::Kind::script, as_relative_path(node, as_string(node))};
}

EntryPoint as_reference(const Node& node) {
  return as_string(node).find(':') != std::string::npos ? as_callable(node) : as_script(node);
}

/// "8.6", 8.6 and 86 are the same.
int as_compute_capability(const Node& node) {
  const double value = node.kind == Node::Kind::string ? parse_number(node.text).value_or(0) : as_number(node);
  if (std::isnan(value) || value < 1 || value >= 1000) node.fail("'compute_capability' must be a version such as 8.0");
  return static_cast<int>(std::lround(value < 30 ? value * 10 : value));
}

Requirements as_requirements(const Node& node) {
  const Table table(&node, "requires", {"archs", "capabilities", "compute_capability", "memory_gb", "labels"});
  Requirements requirements;
  table.read("archs", requirements.archs, as_selectors);
  table.read("capabilities", requirements.capabilities, [](const Node& list) {
    return as_set(list, [](const Node& item) { return as_enum<Capability>(item, "capability"); });
  });
  table.read("compute_capability", requirements.compute_capability, as_compute_capability);
  table.read("memory_gb", requirements.memory_bytes,
             [](const Node& size) { return static_cast<std::int64_t>(std::min(as_non_negative(size), 1e9) * 1e9); });
  table.read("labels", requirements.labels, [](const Node& list) { return as_set(list, as_name); });
  return requirements;
}

bool as_reference_on_gpu(const Node& node) {
  const std::string device = lower(as_string(node));
  if (device != "cpu" && device != "gpu") node.fail(unknown_name("reference device", device, {"cpu", "gpu"}));
  return device == "gpu";
}

void add_hardware_needs(const KernelSpec& kernel, Requirements& needs) {
  if (!kernel.cluster.empty()) needs.capabilities.push_back(Capability::clusters);
  if (!kernel.tensor_maps.empty()) needs.capabilities.push_back(Capability::tma);
  if (std::ranges::any_of(kernel.tensor_maps, needs_blackwell)) needs.capabilities.push_back(Capability::blackwell_tma);
}

class SubjectReader {
 public:
  SubjectReader(const OpSpec& defaults, Config& config) : defaults_(defaults), config_(config) {}

  void read_op(const Node& node) {
    const Table table(
        &node, "[[ops]]",
        with_common_keys({"module", "op_script", "frameworks", "input_names", "external", "execution_mode", "twins",
                          "init", "training", "subset", "task", "solution", "artifact_checks"}));
    Subject& op = add(node, table);
    table.find("task") != nullptr ? read_task(table, op) : read_code(table, op);
    table.read("training", op.spec.space.training, as_boolean);
    table.read("external", op.spec.external, as_boolean);
    table.read("artifact_checks", op.spec.artifact_checks, as_checks_by_vendor);
    if (!op.spec.artifact_checks.empty() && op.spec.is<Script>())
      table.require("artifact_checks").fail("the kernels of an 'op_script' cannot be seen; give a 'module'");
    read_execution_mode(table.find("execution_mode"));
    add_variants(node, table, read_common(node, table, op, {}));
  }

  void read_kernel(const Node& node) {
    const Table table(
        &node, "[[kernels]]",
        with_common_keys({"source", "entry", "include_dirs", "flags", "hyperparameters", "outputs", "args", "grid",
                          "block", "cluster", "shared_memory", "tensor_maps", "artifact_checks"}));
    Subject& subject = add(node, table);
    OpSpec& spec = subject.spec;
    auto& kernel = spec.body.emplace<KernelSpec>();
    table.read("make_inputs", spec.space.make_inputs, as_callable);
    kernel.sources = read_kernel_sources(table, config_.is_gpuemu);
    table.read("entry", kernel.entry, as_name);
    table.read("include_dirs", kernel.include_dirs, as_paths);
    read_kernel_launch(table, kernel);
    if (kernel.can_launch() || table.find("reference") != nullptr)
      spec.reference.entry = as_reference(table.require("reference"));
    const std::vector<Option> options = read_common(node, table, subject, names_in_launch(kernel));
    for (const KernelSource& source : kernel.sources)
      config_.files.push_back({source.path, table.require("source").where, spec.name});

    if (kernel.sources.empty()) subject.untestable = "nothing to compile: the kernel has no 'source'";
    if (!kernel.can_launch()) {
      config_.notices.push_back(fmt::format("{}: kernel '{}' will not be tested: {}", subject.where.text(), spec.name,
                                            kernel.sources.empty() ? subject.untestable : kNoLaunch));
      return add_variants(node, table, options);
    }
    add_file(spec.reference.entry, table.find("reference"), spec.name);
    add_file(spec.space.make_inputs, table.find("make_inputs"), spec.name);
    add_hardware_needs(kernel, subject.requirements);
    add_variants(node, table, options);
  }

  void read_suite(const Node& node) {
    Strings keys{"name", "dtypes", "requires", "external", "paths", "gpus"};
    for (const Strings& more : {stage_keys(), suite_keys()}) keys.insert(keys.end(), more.begin(), more.end());
    const Table table(&node, "[[suites]]", keys);
    Subject& suite = add(node, table);
    // Most suites choose their own dtypes, and would only repeat themselves.
    const bool has_float32 = std::ranges::count(config_.dtypes, DType::float32) > 0;
    suite.dtypes = {has_float32 ? DType::float32 : config_.dtypes.front()};
    read_placement(table, suite);
    table.read("external", suite.spec.external, as_boolean);
    table.read("gpus", suite.requirements.gpus,
               [](const Node& count) { return static_cast<int>(as_integer(count, 0, 256)); });
    read_suite_keys(table, suite.spec);
  }

  /// Gives the subjects from `first` on their environments, and so may multiply them. `list` may be null.
  void place_in_environments(std::size_t first, const Node* list) {
    const std::vector<Subject> read(config_.subjects.begin() + static_cast<std::ptrdiff_t>(first),
                                    config_.subjects.end());
    config_.subjects.resize(first);
    for (const Subject& subject : read) {
      for (Subject& each : vary_environments(list, subject, config_)) {
        if (list != nullptr && each.spec.name != subject.spec.name) {
          add_once(*list, std::move(each));
        } else {
          config_.subjects.push_back(std::move(each));
        }
      }
    }
  }

 private:
  Subject& add(const Node& node, const Table& table) {
    const Node& name = table.require("name");
    Subject subject{.spec = defaults_, .where = node.where};
    subject.spec.name = subject.spec.family = as_name(name);
    subject.spec.line = node.where.line;
    return add_once(name, std::move(subject));
  }

  Subject& add_once(const Node& place, Subject subject) {
    const auto [other, is_new] = places_.emplace(subject.spec.name, subject.where.text());
    if (!is_new) place.fail(fmt::format("the name '{}' is taken at {}", subject.spec.name, other->second));
    return config_.subjects.emplace_back(std::move(subject));
  }

  /// Of the subject that was added last.
  void add_variants(const Node& node, const Table& table, const std::vector<Option>& options) {
    std::size_t variants = 1;
    for (const Option& option : options) variants += option.values.size() - 1;
    require_cell_count(least_cells_ += variants * config_.subjects.back().spec.dtypes.size());
    for (Subject& variant : vary_options(table, config_.subjects.back(), options)) {
      if (const auto* kernel = variant.spec.as<KernelSpec>(); kernel != nullptr && kernel->can_launch())
        located(node, [&] { validate_launches(variant.spec); });
      if (variant.spec.name != variant.spec.family) add_once(node, std::move(variant));
    }
  }

  static Strings with_common_keys(Strings keys) {
    const Strings common = split(
        "name reference inputs dims make_inputs cases seed dtypes tolerances tolerance_preset variables k_dim compare "
        "invariants xfail values layouts gradients options requires reference_device "
        "reference_framework reference_dtype benchmark paths output_dtype quantised unordered check random",
        ' ');
    for (const Strings& more : {stage_keys(), keys_of(CaseSpace{}), keys_of(Checks{}), common})
      keys.insert(keys.begin(), more.begin(), more.end());
    return keys;
  }

  std::vector<Option> read_common(const Node& node, const Table& table, Subject& subject, const Strings& other_names) {
    OpSpec& spec = subject.spec;
    const Framework framework = read_frameworks(table, spec);
    read_inputs(table, spec.space, other_names);
    std::vector<Option> options = read_options(table, spec);
    table.read("cases", spec.space.cases, as_case_count);
    table.read("seed", spec.space.seed, as_seed);
    table.read("variables", spec.variables, as_variables);
    read_placement(table, subject);
    located(node, [&] { return generate_cases(spec); });
    read_expectations(table, spec);
    add_file(spec.checks.check, table.find("check"), spec.name);
    if (const Node* benchmark = table.find("benchmark")) {
      read_benchmark(*benchmark, framework, spec);
      note_untimed_dtypes(*benchmark, subject);
      if (spec.benchmark.rival != spec.reference.entry) add_file(spec.benchmark.rival, benchmark, spec.name);
    }
    return options;
  }

  void read_placement(const Table& table, Subject& subject) const {
    table.read("dtypes", subject.dtypes, as_dtypes);
    subject.spec.dtypes = subject.dtypes.empty() ? config_.dtypes : subject.dtypes;
    table.read("paths", subject.paths, as_paths);
    table.read("requires", subject.requirements, as_requirements);
    read_stage_keys(table, subject);
  }

  void read_task(const Table& table, Subject& op) {
    read_kernelbench_task(table, op.spec);
    add_file(op.spec.reference.entry, table.find("task"), op.spec.name);
    if (const EntryPoint* solution = entry_of(op.spec))
      return add_file(*solution, table.find("solution"), op.spec.name);
    op.untestable = "nothing to run: the task has no solution";
  }

  void read_code(const Table& table, Subject& op) {
    OpSpec& spec = op.spec;
    if (const Node* solution = table.find("solution")) solution->fail("'solution' needs a 'task'");
    spec.reference.entry = as_reference(table.require("reference"));
    table.read("make_inputs", spec.space.make_inputs, as_callable);
    const Node* module = table.find("module");
    const Node* script = table.find("op_script");
    if (script != nullptr) {
      spec.body = Script{as_script(*script)};
      if (module != nullptr && as_string(*module).find(':') != std::string::npos) {
        module->fail("give 'module' or 'op_script', not both");
      }
      note_not_applied(module, "'op_script' is what runs", config_);
    } else if (module != nullptr) {
      spec.body = Callable{as_callable(*module)};
    }

    read_twins(table, spec);

    const EntryPoint* entry = entry_of(spec);
    const std::vector<Twin> twins = twins_of(spec);
    if (entry == nullptr) {
      op.untestable = "nothing to run: the op has neither 'module' nor 'op_script'";
    } else if (*entry == spec.reference.entry && twins.empty()) {
      op.untestable = "the op and its reference are the same code, and a reference is never compared with itself";
    }
    if (!op.untestable.empty()) {
      config_.notices.push_back(
          fmt::format("{}: op '{}' will not be tested: {}", op.where.text(), spec.name, op.untestable));
      return;
    }
    if (twins.empty()) add_file(*entry, script != nullptr ? script : module, spec.name);
    for (const Twin& twin : twins)
      add_file(twin.implementation, twin.vendor == Vendor::cpu ? module : table.find("twins"), spec.name);
    add_file(spec.reference.entry, table.find("reference"), spec.name);
    add_file(spec.space.make_inputs, table.find("make_inputs"), spec.name);
  }

  void add_file(const std::optional<EntryPoint>& entry, const Node* node, const std::string& subject) {
    if (entry && entry->kind != EntryPoint::Kind::module)
      config_.files.push_back({entry->location, node->where, subject});
  }

  /// Returns the op's first. The project's comes as that of the reference.
  static Framework read_frameworks(const Table& table, OpSpec& spec) {
    std::vector<Framework> frameworks;
    table.read("frameworks", frameworks, [](const Node& list) { return as_set(list, as_framework); });
    if (frameworks.empty()) frameworks = {spec.reference.framework};
    if (auto* callable = std::get_if<Callable>(&spec.body)) callable->frameworks = frameworks;
    spec.reference.framework = frameworks.front();
    table.read("reference_framework", spec.reference.framework, as_framework);
    table.read("reference_device", spec.reference.on_gpu, as_reference_on_gpu);
    table.read("reference_dtype", spec.reference.dtype, as_dtype);
    if (spec.reference.dtype != DType::float64 && spec.reference.dtype != DType::float32) {
      table.require("reference_dtype").fail("'reference_dtype' must be float64 or float32");
    }
    return frameworks.front();
  }

  void note_untimed_dtypes(const Node& benchmark, const Subject& op) const {
    for (const DType dtype : op.spec.benchmark.dtypes) {
      if (std::ranges::count(op.spec.dtypes, dtype) > 0) continue;
      config_.notices.push_back(fmt::format("{}: op '{}' is not tested in {}, so it is not timed in it",
                                            benchmark.where.text(), op.spec.name, name_of(dtype)));
    }
  }

  void read_execution_mode(const Node* node) {
    if (node == nullptr) return;
    const Strings modes{"client_side", "daemon_side", "daemon_orchestrated", "script_based"};
    if (!contains(modes, lower(as_string(*node)))) node->fail(unknown_name("execution mode", node->text, modes));
    note_not_applied(node, "every op runs on an agent, whatever its mode", config_);
  }

  const OpSpec& defaults_;
  /// On one arch.
  std::size_t least_cells_ = 0;
  Config& config_;
  /// Where each name is defined.
  Variables places_;
};

std::vector<Node> tables_in(const Table& root, const std::string& key) {
  const Node* list = root.find(key);
  if (list == nullptr) return {};
  if (list->kind != Node::Kind::array)
    list->fail(fmt::format("'{0}' must be a list of tables, each headed [[{0}]]", key));
  return list->children;
}

}  // namespace

void read_subjects(const Table& root, const OpSpec& defaults, Config& config) {
  SubjectReader reader(defaults, config);
  const Node* usual = root.find("project") != nullptr ? root.find("project")->find("environment") : nullptr;
  for (const auto& [key, read] : {std::pair{"ops", &SubjectReader::read_op},
                                  {"kernels", &SubjectReader::read_kernel},
                                  {"suites", &SubjectReader::read_suite}}) {
    for (const Node& node : tables_in(root, key)) {
      const std::size_t first = config.subjects.size();
      (reader.*read)(node);
      reader.place_in_environments(first, node.find("environment") != nullptr ? node.find("environment") : usual);
    }
  }
  resolve_needs(config.subjects);
}

void note_not_applied(const Node* node, const std::string& why, Config& config) {
  if (node != nullptr)
    config.notices.push_back(fmt::format("{}: '{}' is not applied: {}", node->where.text(), node->key, why));
}

}  // namespace fleet
