#include "agent/host/scope.hpp"

#include <spdlog/spdlog.h>

namespace fleet {

Scope::Scope(fs::path root, bool trusted) : root_(std::move(root)), trusted_(trusted) {
  for (const fs::path& folder : {home(), workspaces(), scratch(), records()}) fs::create_directories(folder);
}

Scope::~Scope() {
  try {
    if (!trusted_) remove_tree(root_);
  } catch (const std::exception& error) {
    spdlog::warn("cannot remove an untrusted run's files: {}", error.what());
  }
}

void remove_tree(const fs::path& path) {
  if (fs::is_directory(fs::symlink_status(path))) {
    fs::permissions(path, fs::perms::owner_all, fs::perm_options::add);
    for (const auto& entry : fs::directory_iterator(path)) remove_tree(entry.path());
  }
  fs::remove(path);
}

}  // namespace fleet
