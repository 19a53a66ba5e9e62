#include "shared/config/task.hpp"

#include <fmt/core.h>

#include "shared/arch/selector.hpp"
#include "shared/base/json.hpp"
#include "shared/config/overrides.hpp"
#include "shared/config/reader.hpp"
#include "shared/config/yaml.hpp"

namespace fleet {
namespace {

constexpr const char* kUsedKeys =
    "task_name job_name task_origin language gpu_arch build_timeout test_timeout test_reference has_build_step "
    "has_reference_build_step hyperparameters profiler_kernel profiler_reference";

/// For generating and searching, and for KernelFoundry's own machinery.
constexpr const char* kUnusedKeys =
    "task job_id agentic_workflow mode functional_path start_from_best kernels_iter_0_path improve_only_correct "
    "branches_per_iteration max_iters stop_once_correct postprocess_code postprocess_code_config use_feedback_llm "
    "feedback_llm_config use_docs_via_keywords validate use_queue reference_gpu_arch test_output_inactivity_timeout "
    "build_output_inactivity_timeout eval_config use_gradient_tracking gradient_sampling_weight gradient_config "
    "enable_esimd_exploration use_optimization_aware_prompting exploration_strategy guidance_exploration_rate "
    "use_exploration_prompts Op_ID level logdir results_dir save_best_kernel save_exec_result verbose debug "
    "max_task_processes queue_override_test queue_override_build store_generated_kernels_in_db llm_rate_limit devices "
    "use_container environment_build_timeout environment_pull_timeout container_image paths inference database prompt "
    "task_set experiment skills hydra defaults";

/// A name such as 2024 is a number to YAML.
std::string as_scalar_name(Node node) {
  if (is_null(node)) node.fail("'" + node.key + "' has no value");
  if (node.kind != Node::Kind::table && node.kind != Node::Kind::array) node.kind = Node::Kind::string;
  return as_name(node);
}

Strings as_arch_names(const Node& list) {
  Strings names;
  for (const std::string& item : as_strings(list)) {
    for (const auto& name : split(item, ',')) append_unique(names, std::string(trim(name)));
  }
  std::erase(names, "");
  if (names.empty()) list.fail("'gpu_arch' is empty, so nothing would be tested");
  return names;
}

std::string as_language(const Node& node) {
  const Strings languages{"sycl", "cuda", "ocl", "triton", "cm", "vulkan"};
  std::string language = lower(as_string(node));
  if (!contains(languages, language)) node.fail(unknown_name("language", node.text, languages));
  return language;
}

/// Empty: any.
Strings archs_that_run(const std::string& language) {
  if (language != "cuda" && language != "cm") return {};
  Strings archs{"cpu"};
  for (const Arch& arch : arch_table()) {
    if (arch.vendor == (language == "cuda" ? Vendor::nvidia : Vendor::intel)) archs.push_back(arch.name);
  }
  return archs;
}

class TaskReader {
 public:
  explicit TaskReader(const Node& document)
      : document_(document),
        table_(&document, "a task's config", split(fmt::format("{} {}", kUsedKeys, kUnusedKeys), ' ')) {}

  Config read() {
    config_.project = as_scalar_name(table_.require("task_name"));
    config_.version = as_scalar_name(table_.require("job_name"));
    read_origin();
    if (const Node* node = find("build_timeout")) config_.settings.build_timeout = as_seconds(*node);
    if (const Node* node = find("test_timeout")) config_.settings.test_timeout = as_seconds(*node);
    if (const Node* node = find("gpu_arch")) {
      task_.archs = as_arch_names(*node);
      for (const auto& name : task_.archs)
        append_unique(config_.archs, located(*node, [&] { return canonical_selector(name); }));
    }
    if (config_.borrowed_task) return std::move(config_);
    const std::string language = find("language") != nullptr ? as_language(*find("language")) : "";
    task_.is_opencl = language == "ocl";
    task_.profiler = read_profiler("profiler_kernel", Profiler::usual, language);
    task_.reference_profiler = read_profiler("profiler_reference", std::nullopt, language);
    task_.tests_reference = is_on("test_reference");
    if (is_on("has_build_step")) task_.builders.emplace_back("build");
    if (is_on("has_reference_build_step") && task_.tests_reference) task_.builders.emplace_back("build_reference");

    Subject& subject = config_.subjects.emplace_back(Subject{.where = document_.where});
    subject.spec.name = subject.spec.family = config_.project;
    subject.spec.dtypes = subject.dtypes = config_.dtypes;
    subject.spec.body = make_suite();
    subject.requirements.archs = archs_that_run(language);
    config_.files.push_back({kTaskTests, document_.where, config_.project});
    note_unused_keys();
    return std::move(config_);
  }

 private:
  const Node* find(const char* key) const {
    const Node* node = table_.find(key);
    return node != nullptr && !is_null(*node) ? node : nullptr;
  }

  void read_origin() {
    const Node* origin = find("task_origin");
    const std::string name = origin != nullptr ? lower(as_string(*origin)) : "custom";
    if (origin == nullptr || name == "custom") return;
    if (name != "kernelbench" && name != "robust_kbench")
      origin->fail(unknown_name("task_origin", origin->text, {"custom", "KernelBench", "robust_kbench"}));
    const Node* task = find("task");
    config_.borrowed_task = {origin->text, task != nullptr ? as_scalar_name(*task) : config_.project, origin->where};
  }

  /// Only TOML's spellings come from --set as booleans.
  bool is_on(const char* key) const {
    const Node* node = find(key);
    if (node != nullptr && node->from_command_line && contains({"True", "False"}, node->text))
      return node->text == "True";
    return node == nullptr || as_boolean(*node);
  }

  std::optional<Profiler> read_profiler(const char* key, std::optional<Profiler> profiler,
                                        const std::string& language) const {
    if (table_.find(key) != nullptr)
      profiler = find(key) != nullptr ? std::optional(as_enum<Profiler>(*find(key), "profiler")) : std::nullopt;
    return language == "vulkan" && profiler == Profiler::usual ? std::nullopt : profiler;
  }

  SuiteSpec make_suite() {
    const Table hyperparameters(find("hyperparameters"), "hyperparameters", {"buildtime", "runtime"});
    const auto read_object = [&](const char* key) {
      const Node* node = hyperparameters.find(key);
      return node == nullptr || is_null(*node) || as_entries(*node).empty() ? Json::object() : as_json(*node);
    };
    task_.build_arguments = dump_json(read_object("buildtime"));
    Strings pytest{"python3", "-m", "pytest", kTaskTests};
    if (const Json runtime = read_object("runtime"); !runtime.empty())
      pytest.push_back("--runtime_params=" + dump_json(runtime));
    const std::string times = fmt::format("{}/performance.json", kOutputFolder);
    SuiteSpec suite{
        .command = pytest, .runner = TestRunner::pytest, .timings = {times}, .timing_command = pytest, .task = task_};
    suite.command.insert(suite.command.end(), {"-m", "not performance"});
    suite.timing_command.insert(suite.timing_command.end(), {"-m", "performance", "--performance-out=" + times});
    return suite;
  }

  void note_unused_keys() {
    for (const Node& node : document_.children) {
      if (contains(split(kUsedKeys, ' '), node.key)) continue;
      config_.notices.push_back(fmt::format("{}: '{}' is unused: gpufleet only evaluates the kernel that is there",
                                            node.where.text(), node.key));
    }
  }

  const Node& document_;
  Table table_;
  Config config_;
  TaskSpec task_;
};

}  // namespace

Config parse_task(std::string_view bytes, const std::string& file_name, const Strings& overrides) {
  Node document = parse_yaml(bytes, file_name);
  // Hydra marks a key that the file lacks with a plus.
  for (const auto& assignment : overrides)
    apply_override(document, assignment.substr(std::min(assignment.find_first_not_of('+'), assignment.size())));
  return TaskReader(document).read();
}

}  // namespace fleet
