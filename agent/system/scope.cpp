#include "agent/system/scope.hpp"

#include <spdlog/spdlog.h>

namespace fleet {
namespace {

constexpr const char* kUseLock = "in-use";

}  // namespace

Scope::Scope(fs::path root, const std::optional<SandboxLimits>& limits) : root_(std::move(root)), limits_(limits) {
  for (const fs::path& folder : {home(), homes(), workspaces(), environments(), scratch(), records()})
    fs::create_directories(folder);
  if (trusted()) return;
  // It gets its name once it is held, so that nobody finds it free.
  in_use_.emplace(root_ / "new").lock();
  fs::rename(root_ / "new", root_ / kUseLock);
}

Scope::~Scope() {
  try {
    if (trusted()) return;
    remove_tree(box());
    in_use_.reset();  // NFS cannot remove a file that is open.
    remove_tree(root_);
  } catch (const std::exception& error) {
    spdlog::warn("cannot remove an untrusted run's files: {}", error.what());
  }
}

bool is_abandoned_scope(const fs::path& root) {
  if (fs::exists(root / kUseLock)) return FileLock(root / kUseLock).try_lock();
  // It is just being made, or its agent is of a version that takes no lock.
  return fs::file_time_type::clock::now() - fs::last_write_time(root) > std::chrono::days(1);
}

}  // namespace fleet
