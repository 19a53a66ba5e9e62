#include "coordinator/github/old_mirrors.hpp"

#include <algorithm>
#include <chrono>

#include "shared/base/environment.hpp"
#include "shared/base/files.hpp"

namespace fleet::github {

void prune_mirrors(double days) {
  // Whoever has just opened one holds no lock on it.
  const std::chrono::duration<double, std::chrono::days::period> age(std::max(days, 1.0));
  std::error_code none;
  for (const auto& entry : fs::directory_iterator(fleet_home() / "git", none)) {
    if (entry.path().extension() != ".git") continue;
    FileLock lock(entry.path().string() + ".lock");
    if (lock.try_lock() && fs::file_time_type::clock::now() - fs::last_write_time(entry.path()) > age)
      fs::remove_all(entry.path());
  }
}

}  // namespace fleet::github
