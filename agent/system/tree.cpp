#include "agent/system/tree.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <limits>
#include <memory>

#include "shared/base/digest.hpp"
#include "shared/base/error.hpp"

namespace fleet {
namespace {

/// Each level holds a descriptor.
constexpr int kDeepest = 200;
constexpr std::int64_t kBlockBytes = 4096;

struct TreeEntry {
  int folder = AT_FDCWD;
  const char* name = "";
  struct stat status{};
  /// A folder that was not entered.
  bool is_too_deep = false;

  std::int64_t bytes() const { return std::max<std::int64_t>(status.st_blocks * 512, kBlockBytes); }
  bool is_folder() const { return S_ISDIR(status.st_mode); }
};

/// False ends the walk.
using Visit = std::function<bool(const TreeEntry&)>;
using Listing = std::unique_ptr<DIR, int (*)(DIR*)>;

/// Its owner is given the `rights` that it lacks. Null if it is gone, or is no folder any more.
Listing open_folder(const TreeEntry& entry, mode_t rights) {
  const int found = openat(entry.folder, entry.name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (found < 0) return {nullptr, closedir};
  const Fd held(found, "cannot open a folder");
  const std::string handle = path_through_fd(found);
  if ((entry.status.st_mode & rights) != rights) chmod(handle.c_str(), (entry.status.st_mode & ALLPERMS) | rights);
  return {opendir(handle.c_str()), closedir};
}

/// A folder is visited after what it holds.
bool walk(int folder, const char* name, mode_t rights, const Visit& visit, int depth = 0) {
  TreeEntry entry{folder, name};
  if (fstatat(folder, name, &entry.status, AT_SYMLINK_NOFOLLOW) != 0) return true;
  if (const Listing listing = entry.is_folder() ? open_folder(entry, rights) : Listing(nullptr, closedir)) {
    entry.is_too_deep = depth == kDeepest;
    while (const dirent* inner = entry.is_too_deep ? nullptr : readdir(listing.get())) {
      const std::string_view inner_name = inner->d_name;
      if (inner_name == "." || inner_name == "..") continue;
      if (!walk(dirfd(listing.get()), inner->d_name, rights, visit, depth + 1)) return false;
    }
  }
  return visit(entry);
}

TreeSize measure(const fs::path& path, mode_t rights, std::int64_t enough, const std::stop_token& stop) {
  TreeSize size;
  walk(AT_FDCWD, path.c_str(), rights, [&](const TreeEntry& entry) {
    if (stop.stop_requested()) throw Stopped();
    size.bytes += entry.bytes();
    size.is_too_deep = size.is_too_deep || entry.is_too_deep;
    // This very walk reads the folders.
    const std::int64_t read_at = entry.is_folder() ? 0 : entry.status.st_atim.tv_sec;
    size.last_use = std::max<std::int64_t>({size.last_use, entry.status.st_mtim.tv_sec, read_at});
    return size.bytes <= enough;
  });
  return size;
}

}  // namespace

TreeSize measure_tree(const fs::path& path, const std::stop_token& stop) {
  return measure(path, 0, std::numeric_limits<std::int64_t>::max(), stop);
}

TreeSize measure_untrusted_tree(const fs::path& path, std::int64_t enough, const std::stop_token& stop) {
  return measure(path, S_IRUSR | S_IXUSR, enough, stop);
}

void remove_tree(const fs::path& path) {
  int failure = 0;
  for (bool has_lifted = true; std::exchange(has_lifted, false);) {
    failure = 0;
    walk(AT_FDCWD, path.c_str(), S_IRWXU, [&](const TreeEntry& entry) {
      if (entry.is_too_deep) {
        // It moves to the top, from where the next round reaches further into it.
        const Listing top = open_folder({AT_FDCWD, path.c_str()}, 0);
        if (top && renameat(entry.folder, entry.name, dirfd(top.get()), random_hex(8).c_str()) == 0) has_lifted = true;
      } else if (unlinkat(entry.folder, entry.name, entry.is_folder() ? AT_REMOVEDIR : 0) != 0 && errno != ENOENT) {
        failure = failure != 0 ? failure : errno;
      }
      return true;
    });
  }
  if (failure != 0) throw std::system_error(failure, std::generic_category(), "cannot remove " + path.string());
}

void remove_new_files(const fs::path& folder, std::int64_t since, std::int64_t least_bytes) {
  walk(AT_FDCWD, folder.c_str(), S_IRWXU, [&](const TreeEntry& entry) {
    if (!entry.is_folder() && entry.status.st_ctim.tv_sec >= since && entry.bytes() >= least_bytes)
      unlinkat(entry.folder, entry.name, 0);
    return true;
  });
}

}  // namespace fleet
