#include "agent/workspace/inventory.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <map>

#include "agent/system/scope.hpp"
#include "shared/base/text.hpp"

namespace fleet {
namespace {

std::string describe_entry(const fs::path& path, const struct stat& status) {
  const std::string stamp = fmt::format("{}:{}.{}", status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  return fmt::format("{} {}", S_ISDIR(status.st_mode) ? "folder" : stamp, path.string());
}

/// By a line that changes whenever the entry does.
std::map<std::string, fs::path> list_entries(const fs::path& tree, const fs::path& spared) {
  std::map<std::string, fs::path> entries;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(tree, error), end; !error && entry != end; entry.increment(error)) {
    struct stat status{};
    if (entry->path().filename() == "__pycache__" || entry->path() == spared) {
      entry.disable_recursion_pending();
    } else if (lstat(entry->path().c_str(), &status) == 0) {
      entries[describe_entry(entry->path(), status)] = entry->path();
    }
  }
  return entries;
}

}  // namespace

std::string take_inventory(const fs::path& tree, const fs::path& spared) {
  std::string inventory;
  for (const auto& [line, path] : list_entries(tree, spared)) inventory += line + '\0';
  return inventory;
}

bool restore(const fs::path& tree, const std::string& inventory, const fs::path& spared) {
  std::map<std::string, fs::path> added = list_entries(tree, spared);
  for (const auto& line : split(inventory, '\0')) {
    if (added.erase(line) == 0) return false;
  }
  for (const auto& [line, path] : added) remove_tree(path);
  return !inventory.empty();
}

}  // namespace fleet
