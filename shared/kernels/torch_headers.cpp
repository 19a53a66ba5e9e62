#include "shared/kernels/torch_headers.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shared/base/json.hpp"

namespace fleet {
namespace {

constexpr std::string_view kAnswerMark = "fleet-torch ";

/// A PyTorch for the CPU has CUDA's headers too, but for one that only its build for CUDA writes.
constexpr const char* kAskTorch = R"py(
import inspect, json, os, re, sys, sysconfig
import torch
from torch.utils import cpp_extension as extension
folders = [*extension.include_paths(), sysconfig.get_path("include")]
has = lambda header: any(os.path.exists(os.path.join(folder, header)) for folder in [*folders, "/usr/include"])
if not has("c10/macros/Macros.h"):
    sys.exit("its PyTorch came without headers")
is_amd = sys.argv[1] == "amd"
if is_amd and not torch.version.hip:
    sys.exit("its PyTorch is not for ROCm")
flags = extension.COMMON_HIP_FLAGS + extension.COMMON_HIPCC_FLAGS if is_amd else extension.COMMON_NVCC_FLAGS
flags = [*flags, "-DTORCH_API_INCLUDE_EXTENSION_H", "-DTORCH_EXTENSION_NAME=fleet_kernel",
         f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
if not has("c10/cuda/impl/cuda_cmake_macros.h"):
    flags.append("-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE")
for folder in folders:
    flags += ["-isystem", folder] if folder != "/usr/include" else []
standard = max(re.findall(r"-std=c\+\+\d\d", inspect.getsource(extension)) + ["-std=c++17"])
print("\nfleet-torch", json.dumps({"version": str(torch.__version__), "standard": standard, "flags": flags}))
)py";

}  // namespace

bool lacks_torch_header(std::string_view compiler_output) {
  return std::ranges::any_of(split(compiler_output, '\n'), [](const std::string& line) {
    constexpr std::string_view kFatal = "fatal error: ";
    const std::size_t at = line.find(kFatal);
    if (at == std::string::npos) return false;
    std::string_view header = std::string_view(line).substr(at + kFatal.size());
    if (header.starts_with('\'')) header.remove_prefix(1);
    return contains({"ATen", "c10", "torch", "THC", "pybind11", "Python.h"},
                    header.substr(0, header.find_first_of("/:'")));
  });
}

TorchHeaders find_torch_headers(const Workbench& bench, Vendor vendor) {
  Strings argv{"-c", kAskTorch, name_of(vendor)};
  Captured answer;
  if (bench.run_python) {
    answer = bench.run_python(argv);
  } else {
    argv.insert(argv.begin(), "python3");
    answer = bench.run(argv, bench.scratch);
  }
  const Strings lines = split(answer.out, '\n');
  for (const auto& line : answer.status.ok() ? lines : Strings{}) {
    if (!line.starts_with(kAnswerMark)) continue;
    const Json facts = parse_json(line.substr(kAnswerMark.size()));
    return {facts.at("version"), facts.at("standard"), facts.at("flags")};
  }
  throw BuildFailure(CellStatus::error,
                     fmt::format("the source needs PyTorch's headers, which the agent's Python cannot supply: {}",
                                 lines.empty() ? answer.status.describe() : abridged(lines.back(), 200)),
                     answer.out);
}

}  // namespace fleet
