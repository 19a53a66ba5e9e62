#include "cli/project/known_files.hpp"

#include <chrono>

#include "shared/base/digest.hpp"
#include "shared/base/version.hpp"

namespace fleet {
namespace {

constexpr std::size_t kDigestSize = 64;
/// A younger file may change again and keep its stamp: file systems tell the time coarsely, and notice a write to a
/// mapped page only once they have written that page out.
constexpr std::chrono::seconds kSettlingTime{60};

/// An entry is a digest and such a key.
std::string key_of(const ListedFile& file) {
  static_assert(std::has_unique_object_representations_v<FileStamp>);
  std::string key(reinterpret_cast<const char*>(&file.stamp), sizeof file.stamp);
  key += file.is_tracked ? 't' : 'u';
  key += file.path;
  key += '\0';
  return key;
}

/// Another version may know of more kinds of credentials.
std::string seal_of(std::string_view entries) {
  return sha256(sha256(entries) + version());
}

}  // namespace

KnownFiles::KnownFiles(fs::path record)
    : record_(std::move(record)),
      settled_before_(
          std::chrono::nanoseconds((std::chrono::system_clock::now() - kSettlingTime).time_since_epoch()).count()) {
  try {
    old_entries_ = read_file(record_);
  } catch (const std::system_error&) {
    return;
  }
  const std::string seal = old_entries_.substr(0, kDigestSize);
  old_entries_.erase(0, kDigestSize);
  if (seal != seal_of(old_entries_)) old_entries_.clear();
  digests_.reserve(old_entries_.size() / (kDigestSize + sizeof(FileStamp)));
  new_entries_.reserve(old_entries_.size());
  for (std::string_view rest = old_entries_; rest.size() > kDigestSize;) {
    const std::size_t end = std::min(rest.find('\0', kDigestSize + sizeof(FileStamp)), rest.size() - 1) + 1;
    digests_.emplace(rest.substr(kDigestSize, end - kDigestSize), rest.substr(0, kDigestSize));
    rest.remove_prefix(end);
  }
}

std::string_view KnownFiles::digest_of(const ListedFile& file) const {
  const auto known = digests_.find(key_of(file));
  return known != digests_.end() ? known->second : std::string_view();
}

void KnownFiles::add(const ListedFile& file, std::string_view digest) {
  if (std::max(file.stamp.changed_at, file.stamp.modified_at) < settled_before_)
    new_entries_.append(digest).append(key_of(file));
}

void KnownFiles::save() const {
  if (record_.empty() || new_entries_ == old_entries_) return;
  try {
    create_private_directory(record_.parent_path());
    replace_file(record_, seal_of(new_entries_) + new_entries_);
  } catch (const std::system_error&) {
    return;  // A home that cannot be written costs only time.
  }
}

}  // namespace fleet
