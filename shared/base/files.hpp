#pragma once

#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "shared/base/fd.hpp"

namespace fleet {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path);
/// For a file that users' code could have swapped. Nothing unless it is a plain file of at most 256 MiB that, links
/// followed, lies in `folder`, whose own path has no link.
std::optional<std::string> read_file_within(const fs::path& folder, const fs::path& path);
void write_file(const fs::path& path, std::string_view bytes);
/// Other processes see the old content or the new, never a part.
void replace_file(const fs::path& path, std::string_view bytes);
/// Creates `path` and its parents; the last one is open to its owner alone.
void create_private_directory(const fs::path& path);
/// Whether `path` is `folder` or lies under it, going by the names alone.
bool is_within(const fs::path& path, const fs::path& folder);

/// A new directory that is removed with this object.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

/// An advisory lock between processes and threads. The kernel drops it when its holder dies.
class FileLock {
 public:
  explicit FileLock(const fs::path& path);

  bool try_lock();
  void lock(const std::stop_token& stop = {});
  void lock_shared();

 private:
  Fd fd_;
};

}  // namespace fleet
