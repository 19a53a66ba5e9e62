#include "cli/project/file_stamp.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <system_error>

#include "shared/base/error.hpp"

namespace fleet {

bool FileStamp::is_link() const {
  return S_ISLNK(mode);
}

bool FileStamp::is_file() const {
  return S_ISREG(mode);
}

bool FileStamp::is_folder() const {
  return S_ISDIR(mode);
}

bool FileStamp::is_executable() const {
  return (mode & S_IXUSR) != 0;
}

FileStamp stamp_file(const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) {
    const int cause = errno;
    if (cause == ENOENT || cause == ENOTDIR) return {};
    throw InputError("cannot read " + path + ": " + std::generic_category().message(cause));
  }
  const auto nanoseconds = [](const timespec& time) {
    return static_cast<std::int64_t>((static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000U) +
                                     static_cast<std::uint64_t>(time.tv_nsec));
  };
  return {status.st_dev,
          status.st_ino,
          status.st_mode,
          status.st_size,
          nanoseconds(status.st_mtim),
          nanoseconds(status.st_ctim)};
}

}  // namespace fleet
