#include "agent/workspace/ccache.hpp"

#include <algorithm>
#include <fstream>

#include "shared/base/digest.hpp"

namespace fleet {
namespace {

/// Where distributions keep ccache's links under the compilers' names.
constexpr std::array kLinkFolders{"/usr/lib/ccache", "/usr/lib64/ccache"};

/// ccache takes -march=native for the same on every processor.
std::string describe_processor() {
  std::ifstream lines("/proc/cpuinfo");
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("flags") || line.starts_with("Features")) return sha256(line).substr(0, 16);
  }
  return "unknown";
}

}  // namespace

Variables ccache_variables(const Environment& environment, const fs::path& root, const fs::path& runner_folder) {
  static const std::string processor = describe_processor();
  const auto* links = std::ranges::find_if(kLinkFolders, [](const char* folder) { return fs::exists(folder); });
  const Variables& own = environment.python.variables;
  if (!environment.image.empty() || links == kLinkFolders.end() || !own.contains("PATH")) return {};
  Variables variables{{"CCACHE_BASEDIR", root},
                      {"CCACHE_NOHASHDIR", "1"},
                      {"CCACHE_COMPILERCHECK", "content"},
                      {"CCACHE_NAMESPACE", processor},
                      {"CMAKE_CUDA_COMPILER_LAUNCHER", "ccache"},
                      {"CMAKE_HIP_COMPILER_LAUNCHER", "ccache"}};
  // ccache splits the prefix at spaces, and knows no quotes.
  if (const std::string wrapper = runner_folder / kCompilerWrapperName; wrapper.find(' ') == std::string::npos)
    variables["CCACHE_PREFIX"] = "/bin/sh " + wrapper;
  // PyTorch and others look for the toolkit beside the nvcc on PATH.
  const bool hides_toolkit = fs::exists(fs::path(*links) / "nvcc");
  if (hides_toolkit)
    variables.insert({{"CMAKE_C_COMPILER_LAUNCHER", "ccache"}, {"CMAKE_CXX_COMPILER_LAUNCHER", "ccache"}});
  std::erase_if(variables, [&](const auto& variable) { return own.contains(variable.first); });
  // Each link runs the next program of its name, so an environment's own compiler is still the one.
  if (!hides_toolkit) variables["PATH"] = std::string(*links) + ':' + own.at("PATH");
  return variables;
}

}  // namespace fleet
