#include "cli/project/archive.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <map>
#include <memory>

#include "shared/base/error.hpp"
#include "shared/base/text.hpp"
#include "shared/snapshot/manifest.hpp"

namespace fleet {
namespace {

/// A zip's names are UTF-8, which libarchive gives only to a locale that has it.
class Utf8Locale {
 public:
  Utf8Locale() = default;
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() {
    uselocale(before_);
    if (own_ != nullptr) freelocale(own_);
  }

 private:
  locale_t own_ = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  locale_t before_ = uselocale(own_);
};

fs::path path_inside(const char* name) {
  std::string text = name != nullptr ? name : "";
  std::ranges::replace(text, '\\', '/');
  fs::path path = fs::path(text).lexically_normal();
  if (path.empty() || path.is_absolute() || *path.begin() == "..")
    throw InputError(fmt::format("'{}' would lie outside it", abridged(text, 200)));
  return path;
}

class Unpacker {
 public:
  Unpacker(const fs::path& file, fs::path folder) : folder_(std::move(folder)) {
    archive_read_support_filter_all(reader_.get());
    archive_read_support_format_tar(reader_.get());
    archive_read_support_format_zip(reader_.get());
    if (archive_read_open_filename(reader_.get(), file.c_str(), 1U << 16U) != ARCHIVE_OK)
      throw InputError("it is no folder, .toml or .yaml file, tar or zip");
  }

  /// By the sizes that it states, so that nothing need be written first. Unpacking holds it to them again.
  void check_limits() {
    archive_entry* entry = nullptr;
    for (std::size_t count = 0; checked(archive_read_next_header(reader_.get(), &entry)) != ARCHIVE_EOF; ++count) {
      if (count == kMaxSnapshotFiles) throw InputError(fmt::format("it holds more than {} files", kMaxSnapshotFiles));
      require_modest(path_inside(archive_entry_pathname(entry)), archive_entry_size(entry));
      count_bytes(archive_entry_size(entry));
    }
  }

  void run() {
    for (archive_entry* entry = nullptr; checked(archive_read_next_header(reader_.get(), &entry)) != ARCHIVE_EOF;)
      add(entry);
    // Last, so that nothing is written through one.
    for (const auto& [path, target] : links_) {
      if (!is_contained_link(path, target) ||
          fs::weakly_canonical(folder_ / path.parent_path()) != (folder_ / path).parent_path())
        throw InputError(fmt::format("the link '{}' leads outside it", abridged(path.string(), 200)));
      fs::create_directories((folder_ / path).parent_path());
      fs::create_symlink(target, folder_ / path);
    }
  }

 private:
  la_ssize_t checked(la_ssize_t result) const {
    if (result >= 0 || result == ARCHIVE_WARN) return result;
    const char* cause = archive_error_string(reader_.get());
    throw InputError(cause != nullptr ? cause : "it is damaged");
  }

  static void require_modest(const fs::path& path, std::int64_t bytes) {
    if (bytes > kMaxFileBytes)
      throw InputError(fmt::format("'{}' is larger than {} MiB", path.string(), kMaxFileBytes >> 20U));
  }

  void count_bytes(std::int64_t more) {
    bytes_ += more;
    if (bytes_ > kMaxSnapshotBytes)
      throw InputError(fmt::format("it holds more than {} GiB", kMaxSnapshotBytes >> 30U));
  }

  void add(archive_entry* entry) {
    const fs::path path = path_inside(archive_entry_pathname(entry));
    // macOS keeps a file's attributes in these.
    if (*path.begin() == "__MACOSX" || path.filename().string().starts_with("._")) return;
    const char* original = archive_entry_hardlink(entry);
    if (const char* target = archive_entry_symlink(entry)) {
      links_[path] = target;
    } else if (original != nullptr || archive_entry_filetype(entry) == AE_IFREG) {
      const std::string content = original != nullptr ? read_file(folder_ / path_inside(original)) : read_content(path);
      count_bytes(std::ssize(content));
      fs::create_directories((folder_ / path).parent_path());
      write_file(folder_ / path, content);
      if ((archive_entry_perm(entry) & 0100U) != 0)
        fs::permissions(folder_ / path, fs::perms::owner_exec, fs::perm_options::add);
    }
  }

  std::string read_content(const fs::path& path) const {
    std::string content;
    std::array<char, 65536> buffer;
    for (la_ssize_t count = 0;
         (count = checked(archive_read_data(reader_.get(), buffer.data(), buffer.size()))) != 0;) {
      if (count < 0) throw InputError(fmt::format("'{}' is damaged", path.string()));
      content.append(buffer.data(), static_cast<std::size_t>(count));
      require_modest(path, std::ssize(content));
    }
    return content;
  }

  Utf8Locale locale_;
  std::unique_ptr<archive, decltype(&archive_read_free)> reader_{archive_read_new(), archive_read_free};
  fs::path folder_;
  std::map<fs::path, std::string> links_;
  std::int64_t bytes_ = 0;
};

}  // namespace

void unpack_archive(const fs::path& file, const fs::path& folder) {
  try {
    Unpacker(file, folder).check_limits();
    Unpacker(file, fs::canonical(folder)).run();
  } catch (const std::runtime_error& error) {
    throw InputError(fmt::format("'{}' cannot be used: {}", file.string(), error.what()));
  }
}

}  // namespace fleet
