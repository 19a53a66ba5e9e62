#include <algorithm>
#include <limits>

#include "shared/arch/selector.hpp"
#include "shared/base/json.hpp"
#include "shared/cases/benchmarks.hpp"
#include "shared/cases/case.hpp"
#include "shared/config/config.hpp"
#include "tests/fuzz/target.hpp"

namespace fleet::fuzz {
namespace {

constexpr const char* kOp = R"([[ops]]
name = "a"
module = "ops.py:a"
reference = "refs.py:a"
cases = 3
inputs.x = ["m", "k"]
inputs.y = { shape = ["n"], dtype = "int32", range = [0, "m + 1"] }
inputs.scale = 0.5
dims.m = [1, 7]
dims.n = { min = 2, max = 64, multiple_of = 2 }
dims.k = "cdiv(n, 2) + 1"
tolerances.float16 = { atol = 0.1, rtol = 0.01 }
benchmark = { cases = { m = 8, n = 8 } }
)";

constexpr const char* kKernel = R"toml([[kernels]]
name = "k"
source = "k.cu"
reference = "r:k"
inputs = { x = [64, 256], a = 2, b = -1 }
outputs = { y = [1] }
args = ["m", "y", "a / b: int64", "0.5"]
grid = "cdiv(6, a)"
block = 1
tensor_maps.m = { base = "x", global_shape = [256, 64], global_strides = [1024], box_shape = [32, 8] }
)toml";

constexpr const char* kSuite = R"([project]
root = ".."
python_path = ["src"]
[matrix]
archs = ["sm_90", "A100"]
[ci]
test_timeout = 60
parallel_jobs = 2
[[suites]]
name = "unit"
command = "python3 -m pytest 'a b'"
)";

constexpr const char* kTask = R"(task_name: relu
job_name: 2024
language: CUDA
gpu_arch: [sm_90, "A100, L4"]
test_timeout: 60
has_build_step: no
profiler_kernel: null
hyperparameters:
  buildtime: &sizes {tile: 16, scale: 0.5, list: [1, a]}
  runtime: *sizes
)";

/// What the coordinator then does with each op.
void require_usable(const OpSpec& op) {
  const std::string sent = dump_json(op);
  require(dump_json(parse_json(sent).get<OpSpec>()) == sent, "an op reaches an agent unchanged");
  require(is_text(op.name), "an op's name is UTF-8");
  if (op.is<SuiteSpec>()) return;
  for (const DType dtype : op.dtypes) unless_refused([&] { return benchmarks_of(op, dtype); });
  const auto cases = unless_refused([&] { return generate_cases(op); });
  if (!cases) return;
  require(!cases->empty(), "an op has a case");
  require(parse_case(op, cases->back().id()) == cases->back(), "its id gives a generated case back");
}

/// Up to 100,000 cases are allowed, and under the sanitizers so many would pass for a hang.
bool asks_for_many_cases(const std::string& input) {
  for (auto at = input.find("cases"); at != std::string::npos; at = input.find("cases", at + 1)) {
    const std::size_t value = std::min(input.find_first_not_of("\"' \t=+", at + 5), input.size());
    const std::size_t length = std::min(input.find_first_not_of("0123456789_xabcdef", value), input.size()) - value;
    if (length > 3 && length < 8) return true;
  }
  return false;
}

bool check_config(const std::string& bytes, const std::string& name, const Strings& overrides) {
  const auto config = unless_refused([&] { return parse_config(bytes, name, overrides); });
  if (!config) return false;
  for (const Subject& subject : config->subjects) require_usable(subject.spec);
  for (const FileReference& file : config->files) {
    const fs::path path = fs::path(file.path).lexically_normal();
    require(path.is_relative() && std::ranges::count(path, fs::path("..")) <= config->levels_below_root,
            "the snapshot holds each file that a config names");
  }
  return true;
}

bool fuzz_toml(const std::string& input) {
  return !asks_for_many_cases(input) && check_config(input, "fleet.toml", {});
}

bool fuzz_yaml(const std::string& input) {
  const auto [text, overrides] = two_parts(input);
  return check_config(text, "config.yaml", split(overrides, '\n'));
}

bool fuzz_overrides(const std::string& input) {
  return !asks_for_many_cases(input) &&
         check_config(std::string(kSuite) + kOp + kKernel, "fleet.toml", split(input, '\n'));
}

bool fuzz_expression(const std::string& input) {
  using Limits = std::numeric_limits<std::int64_t>;
  const DimValues dims{{"n", 7}, {"z", 0}, {"m", -1}, {"hi", Limits::max()}, {"lo", Limits::min()}};
  const auto names = unless_refused([&] { return names_in_expression(input); });
  const auto value = unless_refused([&] { return evaluate(input, dims); });
  if (!value) return false;
  require(names.has_value(), "what has a value is well formed");
  DimValues used;
  for (const auto& name : names.value_or(Strings{})) used[name] = dims.at(name);
  require(evaluate(input, used) == *value, "an expression needs only the dims that it names");
  require(evaluate(std::to_string(*value), {}) == *value, "a value is an expression");
  return true;
}

bool fuzz_case_id(const std::string& input) {
  static const OpSpec op = parse_config(kOp, "fleet.toml").subjects.at(0).spec;
  const auto parsed = unless_refused([&] { return parse_case(op, input); });
  if (parsed) require(parse_case(op, parsed->id()) == *parsed, "its id gives a case back");
  return parsed.has_value();
}

bool fuzz_selector(const std::string& input) {
  const auto selector = unless_refused([&] { return canonical_selector(input); });
  if (!selector) return false;
  require(canonical_selector(*selector) == *selector, "a canonical selector stays as it is");
  require(*selector == kNativeSelector || !arches_of(*selector).empty(), "a selector can land on an arch");
  return true;
}

}  // namespace

Targets config_targets() {
  Strings configs = examples(".toml");
  configs.insert(configs.end(), {kOp, kKernel, kSuite});
  const std::string id = "g" + std::to_string(kGeneratorVersion) + ":5f3a09c2:k=3,m=7,n=4";
  return {{"toml", fuzz_toml, configs},
          {"yaml", fuzz_yaml, {kTask, std::string(kTask) + "\f+hyperparameters.runtime.tile=8\ntest_reference=False"}},
          {"overrides",
           fuzz_overrides,
           {"ops.a.tolerances.float16.rtol=0.5\nops[0].seed=7\nci.parallel_jobs=8",
            "ops.a.inputs.x=[m, k]\nops.a.dtypes=float16,float32", "kernels.k.inputs.a=3\nkernels.k.block=[2, 2]"}},
          {"expression", fuzz_expression, {"cdiv(n, 2) * -(3 + z) // m % 5", "max(hi / m, min(n, 1)) - 1"}},
          {"case_id", fuzz_case_id, {id, id + ":shifted:transposed@x"}},
          {"selector", fuzz_selector, {"SM-90", "ampere", "sm_150", "gfx942", "a100"}}};
}

}  // namespace fleet::fuzz
