#include "agent/system/open_watch.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "shared/base/text.hpp"
#include "shared/base/time.hpp"

namespace fleet {
namespace {

/// The kernel keeps some thousands of events.
constexpr Seconds kBetweenDrains{0.1};

}  // namespace

OpenWatch::OpenWatch(const fs::path& tree) {
  const int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  is_blind_ = fd < 0;
  if (is_blind_) return;
  events_ = Fd(fd, "inotify_init1");
  std::set<std::string> folders;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(tree, error), end; !error && entry != end; entry.increment(error)) {
    const std::string path = entry->path().native().substr(tree.native().size() + 1);
    // Another cell may have left these a moment ago, and they would pass for the build's.
    if (contains({"__pycache__", ".pytest_cache"}, entry->path().filename().string()))
      entry.disable_recursion_pending();
    std::error_code gone;
    if (entry->is_symlink(gone) || !entry->is_regular_file(gone) || path.ends_with(".py")) continue;
    files_.insert(path);
    folders.insert(path.substr(0, path.rfind('/') + 1));
  }
  is_blind_ = static_cast<bool>(error);
  for (const auto& folder : folders) watch(tree, folder);
  drainer_ = std::jthread([this](const std::stop_token& stop) {
    while (sleep_for(kBetweenDrains, stop)) {
      const std::scoped_lock lock(mutex_);
      drain();
    }
  });
}

void OpenWatch::watch(const fs::path& tree, const std::string& folder) {
  // Without the closes between them, the kernel would tell of several opens as one.
  const int number = inotify_add_watch(events_.get(), (tree / folder).c_str(), IN_OPEN | IN_CLOSE | IN_ONLYDIR);
  is_blind_ = is_blind_ || number < 0;
  folders_[number] = folder;
}

void OpenWatch::drain() {
  std::array<char, 65536> buffer;
  for (ssize_t count = 0; (count = read(events_.get(), buffer.data(), buffer.size())) > 0;) {
    inotify_event event{};
    for (const char* at = buffer.data(); at < buffer.data() + count; at += sizeof event + event.len) {
      std::memcpy(&event, at, sizeof event);
      is_blind_ = is_blind_ || (event.mask & IN_Q_OVERFLOW) != 0;
      if ((event.mask & IN_OPEN) == 0 || event.len == 0) continue;
      const std::string path = folders_[event.wd] + (at + sizeof event);
      if (files_.contains(path)) ++balance_[path];
    }
  }
}

void OpenWatch::explain(const std::map<std::string, std::int64_t>& opens) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [path, count] : opens) {
    if (files_.contains(path)) balance_[path] -= count;
  }
}

std::optional<std::set<std::string>> OpenWatch::unexplained() {
  const std::scoped_lock lock(mutex_);
  drain();
  std::set<std::string> paths;
  for (const auto& [path, count] : balance_) {
    if (count != 0) paths.insert(path);
  }
  return is_blind_ ? std::nullopt : std::optional(paths);
}

}  // namespace fleet
