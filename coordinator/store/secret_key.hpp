#pragma once

#include <optional>

#include "shared/base/files.hpp"

namespace fleet {

/// What secrets are encrypted with. It lies in a file, so that the database and its backups give none away.
class SecretKey {
 public:
  /// Nothing if there is no such file. Throws if it is too short to be a key.
  static std::optional<SecretKey> read(const fs::path& file);
  /// Unless another coordinator has just done so.
  static SecretKey create(const fs::path& file);

  std::string id() const;
  /// In hex. It opens only under the same `label`.
  std::string seal(std::string_view value, std::string_view label) const;
  /// Nothing if it was sealed with another key or label, or has been changed.
  std::optional<std::string> open(std::string_view sealed, std::string_view label) const;

 private:
  explicit SecretKey(std::string bytes) : bytes_(std::move(bytes)) {}

  std::string bytes_;
};

}  // namespace fleet
