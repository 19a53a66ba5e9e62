#include "shared/base/environment.hpp"

#include <unistd.h>

#include <cstdlib>

#include "shared/base/error.hpp"
#include "shared/base/text.hpp"

namespace fleet {

std::optional<std::string> get_env(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

Variables current_variables() {
  Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text(*entry);
    const auto equals = text.find('=');
    if (equals != std::string_view::npos) variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return variables;
}

fs::path fleet_home() {
  if (const auto home = get_env("FLEET_HOME")) return fs::weakly_canonical(fs::absolute(*home));
  if (const auto state = get_env("XDG_STATE_HOME")) return fs::weakly_canonical(fs::absolute(*state) / "gpufleet");
  if (const auto home = get_env("HOME")) return fs::weakly_canonical(fs::absolute(*home) / ".local/state/gpufleet");
  throw InputError("set FLEET_HOME or HOME, so that there is a place for local state");
}

std::vector<fs::path> find_programs(const std::string& name) {
  const bool is_path = name.find('/') != std::string::npos;
  Strings folders = is_path ? Strings{"."} : split(get_env("PATH").value_or("/usr/local/bin:/usr/bin:/bin"), ':');
  // The archive's comes last, because AppArmor may let only the host's own make namespaces.
  if (name == "bwrap") folders.push_back(own_executable().parent_path() / "../libexec/gpufleet");
  std::vector<fs::path> found;
  for (const auto& folder : folders) {
    const fs::path candidate = fs::absolute(fs::path(folder) / name).lexically_normal();
    std::error_code ignored;
    if (fs::is_regular_file(candidate, ignored) && access(candidate.c_str(), X_OK) == 0) found.push_back(candidate);
  }
  return found;
}

std::optional<fs::path> find_program(const std::string& name) {
  const auto found = find_programs(name);
  if (found.empty()) return std::nullopt;
  return found.front();
}

std::optional<fs::path> find_tool(const std::string& name, const Variables& variables) {
  if (name.starts_with('/')) return find_program(name);
  Strings folders = split(variables.contains("PATH") ? variables.at("PATH") : "", ':');
  for (const char* root : {"CUDA_HOME", "CUDA_PATH", "ROCM_PATH"}) {
    if (variables.contains(root)) folders.push_back(variables.at(root) + "/bin");
  }
  folders.insert(folders.end(), {"/usr/local/cuda/bin", "/opt/rocm/bin", "/opt/intel/oneapi/vtune/latest/bin64"});
  for (const fs::path folder : folders) {
    if (auto found = folder.is_absolute() ? find_program(folder / name) : std::nullopt) return found;
  }
  return std::nullopt;
}

fs::path own_executable() {
  return fs::read_symlink("/proc/self/exe");
}

}  // namespace fleet
