#include "shared/base/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "shared/base/digest.hpp"
#include "shared/base/error.hpp"
#include "shared/base/time.hpp"

namespace fleet {

std::string read_file(const fs::path& path) {
  const std::string action = "cannot read " + path.string();
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC), action);
  constexpr off_t kLargestRead = off_t{1} << 30U;
  if (struct stat status{}; fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > kLargestRead)
    throw std::system_error(std::make_error_code(std::errc::file_too_large), action + ", which is over 1 GiB");
  try {
    return read_all(file.get());
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), action);
  }
}

std::optional<std::string> read_file_within(const fs::path& folder, const fs::path& path) {
  const int found = open((folder / path).c_str(), O_PATH | O_CLOEXEC);
  if (found < 0) return std::nullopt;
  const Fd held(found, "cannot open " + path.string());
  const fs::path handle = path_through_fd(found);
  const bool is_safe = is_within(fs::read_symlink(handle), folder) && fs::is_regular_file(handle) &&
                       fs::file_size(handle) <= std::size_t{256} << 20U;
  return is_safe ? std::optional(read_file(handle)) : std::nullopt;
}

void write_file(const fs::path& path, std::string_view bytes) {
  const std::string action = "cannot write " + path.string();
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), action);
  try {
    write_all(file.get(), bytes);
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), action);
  }
}

void replace_file(const fs::path& path, std::string_view bytes) {
  const fs::path draft = path.string() + "." + random_hex(6);
  write_file(draft, bytes);
  fs::rename(draft, path);
}

void create_private_directory(const fs::path& path) {
  fs::create_directories(path);
  fs::permissions(path, fs::perms::owner_all);
}

bool is_within(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_normal().lexically_relative(folder.lexically_normal());
  return !relative.empty() && *relative.begin() != "..";
}

TempDir::TempDir() {
  std::string pattern = (fs::temp_directory_path() / "gpufleet-XXXXXX").string();
  if (mkdtemp(pattern.data()) == nullptr) throw_errno("cannot create " + pattern);
  path_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

FileLock::FileLock(const fs::path& path)
    : fd_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), "cannot open " + path.string()) {}

bool FileLock::try_lock() {
  if (flock(fd_.get(), LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK) throw_errno("cannot lock a file");
  return false;
}

void FileLock::lock(const std::stop_token& stop) {
  while (!try_lock()) {
    if (!sleep_for(Seconds(0.005), stop)) throw Stopped();
  }
}

void FileLock::lock_shared() {
  if (flock(fd_.get(), LOCK_SH) != 0) throw_errno("cannot lock a file");
}

}  // namespace fleet
