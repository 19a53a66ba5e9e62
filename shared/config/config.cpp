#include "shared/config/config.hpp"

#include "shared/config/environments.hpp"
#include "shared/config/grade.hpp"
#include "shared/config/overrides.hpp"
#include "shared/config/subjects.hpp"
#include "shared/config/task.hpp"
#include "shared/config/values.hpp"

namespace fleet {
namespace {

int leading_parents(const fs::path& path) {
  return static_cast<int>(std::ranges::count(path, fs::path("..")));
}

void read_project(const Node* node, Config& config, OpSpec& defaults) {
  const Table table(node, "[project]", {"name", "version", "framework", "root", "python_path", "environment"});
  table.read("name", config.project, as_name);
  table.read("version", config.version, as_string);
  table.read("framework", defaults.reference.framework, as_framework);
  table.read("python_path", config.settings.python_path, [](const Node& list) {
    return as_set(list, [](const Node& item) { return as_relative_path(item, as_string(item)); });
  });
  table.read("root", config.levels_below_root, [](const Node& root) {
    const fs::path path = as_relative_path(root, as_string(root));
    if (path.string().find_first_not_of("./") != std::string::npos)
      root.fail("'root' must be '.', '..', '../..' and so on");
    return leading_parents(path);
  });
}

void read_validation(const Node* node, Config& config, OpSpec& defaults) {
  const Table table(node, "[validation]",
                    {"dtypes", "check_nan", "check_inf", "seed", "tolerances", "tolerance_preset", "cases", "values",
                     "layouts", "deterministic"});
  table.read("values", defaults.space.values, as_value_kinds);
  table.read("layouts", defaults.space.layouts, as_layouts);
  table.read("deterministic", defaults.checks.deterministic, as_boolean);
  table.read("dtypes", config.dtypes, as_dtypes);
  table.read("check_nan", defaults.checks.check_nan, as_boolean);
  table.read("check_inf", defaults.checks.check_inf, as_boolean);
  table.read("seed", defaults.space.seed, as_seed);
  table.read("tolerances", defaults.checks.tolerances, as_tolerances);
  table.read("tolerance_preset", defaults.checks.preset, as_preset);
  table.read("cases", defaults.space.cases, as_case_count);
}

void read_matrix(const Node* node, Config& config) {
  const Table table(node, "[matrix]", {"archs", "optional_archs"});
  table.read("archs", config.archs, as_selectors);
  table.read("optional_archs", config.optional_archs, as_selectors);
  if (const Node* archs = table.find("archs"); archs != nullptr && config.archs.empty()) {
    archs->fail("'archs' is empty, so nothing would be tested; leave it out to use every enrolled arch");
  }
}

std::string as_cache(const Node& node) {
  const std::string text = as_string(node);
  const fs::path path =
      (fs::path(text.starts_with("~/") ? text.substr(2) : text) / "").lexically_normal().parent_path();
  if (path.empty() || path.is_absolute() || contains({".", ".."}, path.begin()->string()) ||
      path.native().find_first_of("~$*?") != std::string::npos)
    node.fail("a cache is a folder within HOME, such as \"~/.cache/flashinfer\", which '" + text + "' is not");
  return path;
}

void read_ci(const Node* node, Config& config) {
  const Table table(node, "[ci]",
                    {"quick_dtypes", "parallel_jobs", "thorough_timeout", "build_timeout", "test_timeout",
                     "no_agent_timeout", "reuse", "caches"});
  table.read("caches", config.settings.caches, [](const Node& list) { return as_set(list, as_cache); });
  table.read("reuse", config.reuses, as_boolean);
  table.read("quick_dtypes", config.quick_dtypes, as_dtypes);
  table.read("parallel_jobs", config.parallel_jobs, as_positive_count);
  table.read("thorough_timeout", config.run_timeout, as_seconds);
  table.read("build_timeout", config.settings.build_timeout, as_seconds);
  table.read("test_timeout", config.settings.test_timeout, as_seconds);
  table.read("no_agent_timeout", config.no_agent_timeout, as_non_negative);
}

void read_build(const Node* node, Config& config) {
  if (node == nullptr) return;
  const Table table(node, "[build]", {"command", "variables", "paths"});
  config.settings.build_command = as_command(table.require("command"));
  table.read("variables", config.settings.build_variables, as_variables);
  table.read("paths", config.build_paths, as_paths);
}

void read_policies(const Node* node, Config& config) {
  const Table table(node, "[policies]", {"fail_on", "fail_on_regression", "warn_threshold"});
  table.read("fail_on", config.settings.fail_on,
             [](const Node& choice) { return as_enum<FailOn>(choice, "value of fail_on"); });
  table.read("fail_on_regression", config.settings.fail_on_regression, as_boolean);
  table.read("warn_threshold", config.settings.warn_threshold, as_non_negative);
  if (node != nullptr) config.policies_at = node->where.text();
}

void read_tools(const Node* node, RunSettings& settings) {
  const Table table(node, "[tools]", {"sanitizers", "profilers"});
  table.read("sanitizers", settings.sanitizers, [](const Node& list) {
    return as_set(list, [](const Node& item) { return as_enum<Sanitizer>(item, "sanitizer"); });
  });
  table.read("profilers", settings.profilers, [](const Node& list) {
    return as_set(list, [](const Node& item) { return as_enum<Profiler>(item, "profiler"); });
  });
}

void use_gpuemu_defaults(Config& config, OpSpec& defaults) {
  config.is_gpuemu = true;
  config.parallel_jobs = 4;
  config.quick_dtypes = {{DType::float32}};
  defaults.checks.preset = TolerancePreset::gpuemu;
}

/// The snapshot must hold whatever the config reaches through "..".
void widen_root(Config& config) {
  const auto cover = [&](const std::string& path) {
    config.levels_below_root = std::max(config.levels_below_root, leading_parents(path));
  };
  for (const FileReference& file : config.files) cover(file.path);
  std::ranges::for_each(config.settings.python_path, cover);
  for (const Subject& subject : config.subjects) {
    std::ranges::for_each(subject.paths, cover);
    if (const auto* kernel = subject.spec.as<KernelSpec>()) std::ranges::for_each(kernel->include_dirs, cover);
  }
  for (const auto& [name, environment] : config.environments) std::ranges::for_each(environment.files, cover);
  std::ranges::for_each(config.build_paths.value_or(Strings{}), cover);
}

}  // namespace

Config parse_config(std::string_view bytes, const std::string& file_name, const Strings& overrides, bool is_gpuemu) {
  if (fs::path(file_name).extension() == ".yaml") return parse_task(bytes, file_name, overrides);
  Node document = parse_document(bytes, file_name);
  for (const auto& assignment : overrides) apply_override(document, assignment);
  const Table root(&document, "the top level",
                   {"project", "validation", "matrix", "ci", "build", "policies", "tools", "environments", "ops",
                    "kernels", "suites", "grade"});

  Config config;
  OpSpec defaults;
  if (is_gpuemu || fs::path(file_name).filename() == "gpuemu.toml") use_gpuemu_defaults(config, defaults);
  read_project(root.find("project"), config, defaults);
  read_validation(root.find("validation"), config, defaults);
  read_matrix(root.find("matrix"), config);
  read_ci(root.find("ci"), config);
  read_build(root.find("build"), config);
  read_environments(root.find("environments"), config);
  read_subjects(root, defaults, config);
  read_policies(root.find("policies"), config);
  read_tools(root.find("tools"), config.settings);
  config.settings.grade = read_grade(root.find("grade"));
  widen_root(config);
  return config;
}

}  // namespace fleet
