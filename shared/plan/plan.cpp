#include "shared/plan/plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "shared/arch/selector.hpp"
#include "shared/cases/benchmarks.hpp"
#include "shared/cases/launch.hpp"
#include "shared/config/limits.hpp"
#include "shared/plan/chosen.hpp"

namespace fleet {
namespace {

using DTypes = std::vector<DType>;

/// They go along with every shard.
constexpr std::size_t kMostNamedTests = 1000;

struct Column {
  std::string target;
  bool optional = false;
  /// Why nothing can run there, if it stands for a card that cannot be used.
  std::string obstacle;
  /// Nobody asked for it, and no machine had enrolled.
  bool is_a_guess = false;
};

template <typename T>
bool has(const std::vector<T>& list, const T& item) {
  return std::ranges::find(list, item) != list.end();
}

Strings enrolled_gpu_archs(const std::vector<Device>& devices) {
  std::map<std::pair<int, std::string>, std::string> sorted;
  for (const Device& device : devices) {
    if (device.is_gpu()) sorted[{arch_of(device).compute_capability, device.arch}] = device.arch;
  }
  Strings archs;
  for (const auto& [order, arch] : sorted) archs.push_back(arch);
  return archs;
}

bool is_optional(const std::string& arch, bool is_usable, const Config& config, const std::vector<Device>& devices) {
  const auto covers = [&](const std::string& selector) {
    if (!is_usable) return selector == arch || selector == kNativeSelector;
    return std::ranges::all_of(devices, [&](const Device& device) {
      return device.arch != arch || selects(selector, arch_of(device), device.card);
    });
  };
  return std::ranges::any_of(config.optional_archs, covers);
}

std::vector<Column> choose_columns(const Config& config, const Selection& selection, const PlanContext& context) {
  const std::vector<Device>& devices = context.devices;
  // A card that cannot be used tells no arch, so it goes by its vendor.
  Strings enrolled = enrolled_gpu_archs(devices);
  std::map<std::string, std::string> obstacles;
  for (const auto& [vendor, cause] : context.missed_vendors) {
    enrolled.push_back(name_of(vendor));
    obstacles[name_of(vendor)] = cause;
  }
  std::vector<Column> columns;
  const auto add = [&](const std::string& selector, bool optional) {
    for (const auto& target : selector == kNativeSelector && !enrolled.empty() ? enrolled : Strings{selector}) {
      if (std::ranges::find(columns, target, &Column::target) == columns.end())
        columns.push_back({target, optional, obstacles[target]});
    }
  };
  if (!selection.archs.empty()) {
    for (const auto& name : selection.archs) add(canonical_selector(name), false);
    return columns;
  }
  for (const auto& arch : config.archs.empty() ? enrolled : config.archs) {
    if (config.archs.empty() ? !is_optional(arch, obstacles[arch].empty(), config, devices)
                             : !contains(config.optional_archs, arch))
      add(arch, false);
  }
  if (columns.empty() && config.archs.empty()) {
    add("cpu", contains(config.optional_archs, "cpu"));
    columns.back().is_a_guess = devices.empty() && config.optional_archs.empty();
  }
  for (const auto& arch : config.optional_archs) add(arch, true);
  return columns;
}

/// Flags and quick_dtypes replace the config's list. They only narrow an op's own, which says what it supports.
DTypes choose_dtypes(const Config& config, const Selection& selection, const Subject& subject) {
  const DTypes& declared = subject.dtypes.empty() ? config.dtypes : subject.dtypes;
  const auto narrowed = [&](DTypes wanted) {
    std::erase_if(wanted, [&](DType dtype) { return !has(declared, dtype); });
    return wanted;
  };
  if (!selection.dtypes.empty()) {
    DTypes asked;
    for (const auto& name : selection.dtypes) {
      if (const DType dtype = parse_cell_dtype(name); !has(asked, dtype)) asked.push_back(dtype);
    }
    return subject.dtypes.empty() ? asked : narrowed(asked);
  }
  if (!selection.quick) return declared;
  if (config.quick_dtypes && subject.dtypes.empty()) return *config.quick_dtypes;
  const DTypes quick = narrowed(config.quick_dtypes.value_or(DTypes{DType::float32}));
  return quick.empty() ? DTypes{declared.front()} : quick;
}

/// With no GPU enrolled, "native" stands for none in particular.
Vendor vendor_of(const std::string& target) {
  return target == kNativeSelector ? Vendor::nvidia : arches_of(target).front().vendor;
}

/// A kernel that is only compiled stays untested, whatever else it lacks.
std::pair<std::string, std::string> lacking_in_kernel(const OpSpec& op, const std::string& target) {
  const auto* kernel = op.as<KernelSpec>();
  if (kernel == nullptr || kernel->source_for(vendor_of(target)) != nullptr) return {};
  if (!kernel->can_launch()) return {kNoLaunch, ""};
  return {"", "the kernel has no source for " + name_of(vendor_of(target))};
}

std::string lacking_in_twins(const OpSpec& op, const std::string& target) {
  const std::vector<Twin> twins = twins_of(op);
  if (twins.empty()) return {};
  const auto twin = std::ranges::find(twins, vendor_of(target), &Twin::vendor);
  return twin != twins.end() ? twin->lack : "the op has no twin for " + name_of(vendor_of(target));
}

Demand demand_of(const Subject& subject, DType dtype, const std::string& target, bool trusted) {
  Demand demand{target, subject.requirements, subject.spec.environment, trusted};
  demand.needs = subject.needs;
  if (!subject.needs.empty()) demand.dtype = dtype;
  if (const auto& declared = subject.spec.declared_environment) {
    demand.declared_environment = std::exchange(demand.environment, {});
    demand.needs_sandbox = !declared->image.empty();
  }
  DTypes used{dtype};
  const auto* kernel = subject.spec.as<KernelSpec>();
  if (const KernelSource* source = kernel != nullptr ? kernel->source_for(vendor_of(target)) : nullptr)
    demand.apis = source->apis();
  for (const InputSpec& input : subject.spec.space.inputs) used.push_back(input.dtype.value_or(dtype));
  Capabilities& needed = demand.requirements.capabilities;
  for (const DType each : used) {
    for (const Capability capability : capabilities_for(each)) {
      if (!has(needed, capability)) needed.push_back(capability);
    }
  }
  return demand;
}

/// What the table cannot know, such as memory: lacking only if every enrolled device of the target lacks it.
std::string lacking_in_fleet(const Demand& demand, const std::vector<Device>& devices) {
  std::string lack;
  for (const Device& device : devices) {
    if (!answers_to(demand, device)) continue;
    lack = lacking_in_hardware(demand, device);
    if (lack.empty()) break;
  }
  return lack;
}

/// A gpuemu.toml loads whether or not its files exist, so there a missing one costs only its op.
std::string find_missing_file(const Config& config, const Subject& subject, const PlanContext& context) {
  const bool may_be_made = !config.settings.build_command.empty() || !subject.needs.empty();
  for (const FileReference& file : config.files) {
    const bool is_needed = file.environment.empty() ? file.subject == subject.spec.family && !may_be_made
                                                    : file.environment == subject.spec.environment;
    if (!is_needed || context.has_file(file.path)) continue;
    const std::string message = fmt::format("'{}' does not exist, or git ignores it", file.path);
    if (!config.is_gpuemu) throw ConfigError(file.where, message);
    return file.where.text() + ": " + message;
  }
  return {};
}

/// Only a notice, since a compiled module has no such file.
std::string notice_of_absent_module(const Config& config, const Subject& subject, const PlanContext& context) {
  const EntryPoint* entry = entry_of(subject.spec);
  if (entry == nullptr || entry->kind != EntryPoint::Kind::module || subject.spec.external) return {};
  if (!subject.untestable.empty() || !config.settings.build_command.empty()) return {};
  const fs::path module = join(split(entry->location, '.'), "/");
  for (const fs::path folder : config.settings.python_path) {
    for (const fs::path& stem : {module, entry->function.empty() ? module.parent_path() : module}) {
      const std::string base = folder / stem;
      if (context.has_file(base + ".py") || context.has_file(base + "/__init__.py")) return {};
    }
  }
  return fmt::format("{}: the snapshot has no source for module '{}'; set project.python_path, or external = true",
                     subject.where.text(), entry->location);
}

void settle_early(PlannedCell& cell, const Subject& subject, const std::string& missing, const Column& column,
                  const PlanContext& context) {
  auto [untestable, lack] = lacking_in_kernel(subject.spec, cell.demand.target);
  if (!subject.untestable.empty()) untestable = subject.untestable;
  const auto& environment = subject.spec.declared_environment;
  if (!context.trusted && (!subject.spec.secrets.empty() || (environment && !environment->secrets.empty())))
    untestable = "it needs secrets, and an untrusted run gets none";
  if (lack.empty()) lack = lacking_in_twins(subject.spec, cell.demand.target);
  if (lack.empty()) lack = lacking_in_table(cell.demand);
  if (lack.empty() && column.obstacle.empty()) lack = lacking_in_fleet(cell.demand, context.devices);
  const std::array<std::pair<CellStatus, const std::string&>, 4> obstacles{{{CellStatus::not_tested, untestable},
                                                                            {CellStatus::error, missing},
                                                                            {CellStatus::unsupported, lack},
                                                                            {CellStatus::not_tested, column.obstacle}}};
  for (const auto& [status, reason] : obstacles) {
    if (reason.empty()) continue;
    cell.status = status;
    cell.reason = reason;
    cell.benchmarks.clear();
    return;
  }
}

Strings benchmark_names(const OpSpec& op, DType dtype, const BenchmarkChoice& choice) {
  // A suite's are known only once it has run, and share the allowance of one.
  if (const auto* suite = op.as<SuiteSpec>())
    return suite->timings.empty() || choice.skip ? Strings{} : Strings{op.name};
  Strings names;
  for (const Benchmark& benchmark : benchmarks_of(op, dtype, choice)) names.push_back(benchmark.name);
  return names;
}

void validate(const BenchmarkChoice& choice, const Config& config, const Plan& plan) {
  if (choice.min_effect) require_min_effect("min_effect", *choice.min_effect);
  if (choice.names.empty()) return;
  std::set<std::string> declared;
  for (const PlannedCell& cell : plan.cells) {
    const auto subject =
        std::ranges::find(config.subjects, cell.op, [](const Subject& each) { return each.spec.name; });
    if (subject->spec.is<SuiteSpec>() && !cell.benchmarks.empty()) return;
    for (auto& name : benchmark_names(subject->spec, cell.dtype, {})) declared.insert(std::move(name));
  }
  for (const auto& name : choice.names) {
    if (!declared.contains(name)) throw InputError(unknown_name("benchmark", name, {declared.begin(), declared.end()}));
  }
}

Strings gpu_archs_of(const std::vector<Column>& columns) {
  Strings archs;
  for (const Column& column : columns) {
    if (column.target == kNativeSelector || column.target == "cpu" || !column.obstacle.empty()) continue;
    for (const Arch& arch : arches_of(column.target)) append_unique(archs, arch.name);
  }
  return archs;
}

void add_cells_of(const Subject& subject, const DTypes& dtypes, const std::vector<Column>& columns,
                  const Config& config, const Selection& selection, const PlanContext& context, Plan& plan) {
  const std::string missing = find_missing_file(config, subject, context);
  for (const std::string& notice : {missing, notice_of_absent_module(config, subject, context)}) {
    if (!notice.empty()) append_unique(plan.notices, notice);
  }
  if (dtypes.empty())
    plan.notices.push_back(fmt::format("op '{}' is left out: it has none of the dtypes asked for", subject.spec.name));
  for (const DType dtype : dtypes) {
    const Strings benchmarks = benchmark_names(subject.spec, dtype, benchmarks_for(selection));
    for (const Column& column : subject.requirements.gpus == 0 ? std::vector<Column>{{"cpu"}} : columns) {
      plan.cells.push_back({subject.spec.name, dtype, column.optional || subject.spec.optional,
                            demand_of(subject, dtype, column.target, context.trusted)});
      plan.cells.back().benchmarks = benchmarks;
      plan.cells.back().demand.shuns_gpus = column.is_a_guess;
      settle_early(plan.cells.back(), subject, missing, column, context);
    }
  }
}

void validate_tests(const Selection& selection) {
  if (selection.tests.empty()) return;
  if (selection.tests.size() > kMostNamedTests)
    throw InputError(fmt::format("a run can name {} tests at most", kMostNamedTests));
  for (const std::string& name : selection.tests) {
    if (trim(name).empty() || name != storable(name)) throw InputError("a test's name must be text, and not empty");
  }
  if (!selection.only_case.empty() || !selection.benchmarks.names.empty())
    throw InputError("--test runs tests of suites, so it cannot go with a case or a benchmark");
}

ChosenSubjects choose_some_subjects(const Config& config, const Selection& selection, Strings& notices) {
  if (config.subjects.empty()) throw InputError("the config declares no ops, so there is nothing to test");
  validate_tests(selection);
  ChosenSubjects chosen = choose_subjects(config, selection);
  if (!selection.tests.empty()) {
    if (chosen.subjects.empty() && chosen.not_due.empty())
      throw InputError("--test names a test of a suite, and no suite is chosen; for one case of an op, use 'repro'");
    notices.push_back(fmt::format("the verdict covers only {}: {}", count_of(selection.tests.size(), "test"),
                                  abridged(some_of(selection.tests), 300)));
  }
  const std::string left_out = describe_not_due(chosen, selection);
  if (chosen.subjects.empty())
    throw InputError("there is nothing to test: " +
                     (chosen.not_due.empty() ? "nothing fits all of --op, --tag and --environment"
                                             : left_out + "; give another --event, or without one, name them by --op"));
  if (!chosen.not_due.empty()) notices.push_back(left_out);
  return chosen;
}

}  // namespace

std::size_t Plan::count_benchmarks() const {
  std::size_t count = 0;
  for (const PlannedCell& cell : cells) count += cell.benchmarks.size();
  return count;
}

Plan make_plan(const Config& config, const Selection& selection, const PlanContext& context) {
  Plan plan{.notices = config.notices};
  const std::vector<Column> columns = choose_columns(config, selection, context);
  if (std::ranges::all_of(columns, &Column::optional))
    throw InputError("every arch is optional, so nothing could fail");

  plan.gpu_archs = gpu_archs_of(columns);
  for (const Column& column : columns) {
    if (!column.obstacle.empty() && !column.optional)
      plan.notices.push_back(column.obstacle + "; to go without it, name the arches to test, as in --arch cpu");
  }

  const ChosenSubjects chosen = choose_some_subjects(config, selection, plan.notices);
  for (const Subject* subject : chosen.subjects) {
    const bool is_needed = chosen.needed.contains(subject->spec.name);
    if (!selection.only_case.empty() && subject->spec.is<SuiteSpec>() && !is_needed)
      throw InputError("a suite has no cases to reproduce; use 'run'");
    if (!selection.only_case.empty() && !subject->spec.is<SuiteSpec>()) {
      if (is_needed) continue;  // Only a suite passes anything on.
      parse_case(subject->spec, selection.only_case);
    }
    DTypes dtypes = choose_dtypes(config, selection, *subject);
    if (dtypes.empty() && is_needed) dtypes = choose_dtypes(config, {}, *subject);
    add_cells_of(*subject, dtypes, columns, config, selection, context, plan);
    require_cell_count(plan.cells.size());
  }
  if (plan.cells.empty()) throw InputError("no op has any of the dtypes asked for, so there is nothing to test");
  validate(selection.benchmarks, config, plan);
  return plan;
}

}  // namespace fleet
