#include "cli/commands/dropped_variables.hpp"

#include <algorithm>

#include "shared/base/glob.hpp"

namespace fleet {
namespace {

bool aims_at_job(const std::string& name) {
  static const Strings switches = split(
      "TRITON_* PYTORCH_* TORCH_* TORCHINDUCTOR_* TORCHDYNAMO_* JAX_* XLA_* TF_CPP_* TF_XLA_* TF_ENABLE_* "
      "TF_FORCE_GPU_* TF_DETERMINISTIC_OPS "
      "NUMBA_* CUPY_* TILELANG_* CUTE_DSL_* "
      "NCCL_* CUBLAS_* CUDNN_* CUDA_LAUNCH_BLOCKING CUDA_DEVICE_MAX_CONNECTIONS CUDA_FORCE_PTX_JIT "
      "NVIDIA_TF32_OVERRIDE "
      "NVCC_*_FLAGS HIP_LAUNCH_BLOCKING AMD_SERIALIZE_* AMD_LOG_LEVEL MLIR_ENABLE_* LLVM_IR_ENABLE_DUMP PYTEST_ADDOPTS "
      "PYTEST_PLUGINS PYTEST_TIMEOUT PYTEST_DISABLE_PLUGIN_AUTOLOAD GTEST_* CTEST_* PYTHONHASHSEED PYTHONWARNINGS "
      "PYTHONOPTIMIZE",
      ' ');
  // Images and CI services set these to describe the machine.
  static const Strings descriptions = split("*_VERSION *_BUILD_NUMBER *_HOME *_ROOT *_PATH *_DIR", ' ');
  return matches_any_glob(switches, name) && !matches_any_glob(descriptions, name);
}

}  // namespace

Strings find_dropped_variables(const Variables& callers, const Config& config) {
  std::vector<const Variables*> tables{&config.settings.build_variables};
  for (const auto& [name, environment] : config.environments) tables.push_back(&environment.variables);
  for (const Subject& subject : config.subjects) {
    tables.push_back(&subject.spec.variables);
    if (const auto* suite = subject.spec.as<SuiteSpec>()) tables.push_back(&suite->variables);
  }
  Strings names;
  for (const auto& variable : callers) {
    const auto sets_it = [&](const Variables* table) { return std::ranges::count(*table, variable) > 0; };
    if (!variable.second.empty() && aims_at_job(variable.first) && std::ranges::none_of(tables, sets_it))
      names.push_back(variable.first);
  }
  return names;
}

}  // namespace fleet
