#include "agent/system/host_driver.hpp"

#include <algorithm>

#include "shared/base/environment.hpp"
#include "shared/base/process.hpp"

namespace fleet {
namespace {

constexpr const char* kDriverLibrary = "libcuda.so.1";

/// In the loader's order. Loading it here would let a broken driver take the agent along.
std::optional<fs::path> find_driver_folder() {
  for (const fs::path folder : split(get_env("LD_LIBRARY_PATH").value_or(""), ':')) {
    if (fs::exists(folder / kDriverLibrary)) return fs::absolute(folder);
  }
  if (!fs::exists("/sbin/ldconfig")) return std::nullopt;
  for (const std::string& line : split(capture({.argv = {"/sbin/ldconfig", "-p"}}).out, '\n')) {
    if (trim(line).starts_with(std::string(kDriverLibrary) + " (") && line.find("64") < line.find("=> "))
      return fs::path(line.substr(line.find("=> ") + 3)).parent_path();
  }
  return std::nullopt;
}

}  // namespace

std::vector<fs::path> find_driver_libraries() {
  std::vector<fs::path> libraries;
  const std::optional<fs::path> folder = find_driver_folder();
  for (const auto& entry : folder ? fs::directory_iterator(*folder) : fs::directory_iterator()) {
    const std::string name = entry.path().filename();
    const auto begins_name = [&](const std::string& start) { return name.starts_with(start); };
    if (std::ranges::any_of(
            split("libcuda.so libcudadebugger.so libnvidia- libnvcuvid.so libnvoptix.so libdxcore.so", ' '),
            begins_name) &&
        entry.is_regular_file())
      libraries.push_back(entry.path());
  }
  return libraries;
}

}  // namespace fleet
