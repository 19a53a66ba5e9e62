#pragma once

#include <unordered_map>

#include "cli/project/git.hpp"

namespace fleet {

/// The digests of the files in a folder's last snapshot, so that those which have not changed need not be read.
class KnownFiles {
 public:
  /// Knows nothing, and keeps nothing.
  KnownFiles() = default;
  /// It must be made before the files are stamped. A record that is missing or damaged knows nothing.
  explicit KnownFiles(fs::path record);
  KnownFiles(const KnownFiles&) = delete;
  KnownFiles& operator=(const KnownFiles&) = delete;
  ~KnownFiles() = default;

  /// Empty unless that snapshot held the file just as it is listed now.
  std::string_view digest_of(const ListedFile& file) const;
  /// For the next snapshot.
  void add(const ListedFile& file, std::string_view digest);
  void save() const;

 private:
  fs::path record_;
  std::int64_t settled_before_ = 0;
  std::string old_entries_;
  /// Views of those.
  std::unordered_map<std::string_view, std::string_view> digests_;
  std::string new_entries_;
};

}  // namespace fleet
