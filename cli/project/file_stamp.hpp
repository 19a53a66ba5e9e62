#pragma once

#include <cstdint>
#include <string>

namespace fleet {

/// What lstat says of a file. No change to its content leaves all of this as it was.
struct FileStamp {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::uint64_t mode = 0;
  std::int64_t size = 0;
  /// In nanoseconds since 1970. Unlike the first, no program can set the second.
  std::int64_t modified_at = 0;
  std::int64_t changed_at = 0;

  bool is_link() const;
  bool is_file() const;
  bool is_folder() const;
  bool is_executable() const;
};

/// All zeros for what is not there. Throws InputError for what cannot be looked at.
FileStamp stamp_file(const std::string& path);

}  // namespace fleet
