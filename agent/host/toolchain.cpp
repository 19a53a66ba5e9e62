#include "agent/host/toolchain.hpp"

#include <unistd.h>

#include <algorithm>

#include "shared/base/process.hpp"

namespace fleet {
namespace {

/// Empty if there is no such program in `folders`, or it does not answer.
std::string version_of(const std::string& name, const Strings& folders, const Variables& variables) {
  const auto folder = std::ranges::find_if(folders, [&](const fs::path& each) {
    return each.is_absolute() && fs::is_regular_file(each / name) && access((each / name).c_str(), X_OK) == 0;
  });
  if (folder == folders.end()) return {};
  const Captured said =
      capture({.argv = {fs::path(*folder) / name, "--version"}, .variables = variables, .directory = "/"});
  const Strings lines = split(said.out, '\n');
  if (!said.status.ok() || lines.empty()) return {};
  // nvcc tells its release after some lines about itself.
  const auto release =
      std::ranges::find_if(lines, [](const std::string& line) { return line.starts_with("Cuda compilation tools"); });
  return abridged(release != lines.end() ? trim(split(*release, ',').back()) : trim(lines.front()), 100);
}

}  // namespace

Variables describe_toolchain(const Interpreter& python) {
  const auto setting = [&](const char* name, const char* fallback) {
    return python.variables.contains(name) ? python.variables.at(name) : fallback;
  };
  const Strings path = split(setting("PATH", ""), ':');
  Strings cuda_path = path;
  cuda_path.insert(cuda_path.begin(), setting("CUDA_HOME", ".") + "/bin");
  cuda_path.emplace_back("/usr/local/cuda/bin");
  Variables versions{{"c++", version_of(setting("CXX", "c++"), path, python.variables)},
                     {"nvcc", version_of("nvcc", cuda_path, python.variables)}};
  std::erase_if(versions, [](const auto& entry) { return entry.second.empty(); });
  return versions;
}

}  // namespace fleet
