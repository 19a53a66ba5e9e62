#include "shared/snapshot/manifest.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shared/base/digest.hpp"
#include "shared/base/files.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

const SnapshotFile* find_exactly(const Manifest& manifest, const std::string& path) {
  const auto file = std::ranges::lower_bound(manifest.files, path, {}, &SnapshotFile::path);
  return file != manifest.files.end() && file->path == path ? &*file : nullptr;
}

/// The first entry that `path` would have to pass through as if it were a folder.
const SnapshotFile* find_in_the_way(const Manifest& manifest, const std::string& path) {
  for (auto slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1)) {
    if (const SnapshotFile* file = find_exactly(manifest, path.substr(0, slash))) return file;
  }
  return nullptr;
}

/// JSON holds it as it is.
bool is_simple_text(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; });
}

bool is_plain_path(std::string_view path) {
  for (std::size_t start = 0; start <= path.size();) {
    const std::string_view part = path.substr(start, path.find('/', start) - start);
    if (part.empty() || part == "." || part == ".." || part.size() > 255) return false;
    start += part.size() + 1;
  }
  return path.size() <= 2048 && (is_simple_text(path) || storable(path) == path);
}

std::string fault_of(const Manifest& manifest, const SnapshotFile& file) {
  if (!is_plain_path(file.path)) return "is not a plain relative path in UTF-8";
  const std::string_view previous = &file != manifest.files.data() ? (&file - 1)->path : std::string_view();
  if (previous >= file.path) return "is repeated or out of order";
  const bool is_in_new_folder = !previous.starts_with(std::string_view(file.path).substr(0, file.path.rfind('/') + 1));
  if (is_in_new_folder && find_in_the_way(manifest, file.path) != nullptr) return "lies under a file or a link";
  if (!file.link.empty()) return is_contained_link(file.path, file.link) ? "" : "links outside the snapshot";
  if (!is_sha256(file.digest)) return "has no SHA-256 digest";
  if (file.size < 0 || file.size > kMaxFileBytes) return fmt::format("is larger than {} MiB", kMaxFileBytes >> 20U);
  return {};
}

}  // namespace

FLEET_DEFINE_JSON(Manifest);

const SnapshotFile* Manifest::resolve(const std::string& path) const {
  constexpr int kMaxLinks = 16;
  std::string current = fs::path(path).lexically_normal().string();
  for (int links = 0; links < kMaxLinks; ++links) {
    const SnapshotFile* exact = find_exactly(*this, current);
    const SnapshotFile* step = exact != nullptr ? exact : find_in_the_way(*this, current);
    if (step == nullptr || step->link.empty()) return exact;
    const std::string rest = current.substr(step->path.size());
    current = (fs::path(step->path).parent_path() / (step->link + rest)).lexically_normal().string();
  }
  return nullptr;
}

void validate(const Manifest& manifest) {
  if (manifest.files.size() > kMaxSnapshotFiles) {
    throw InputError(fmt::format("a snapshot may have {} files at most", kMaxSnapshotFiles));
  }
  std::int64_t total = 0;
  for (const SnapshotFile& file : manifest.files) {
    if (const std::string fault = fault_of(manifest, file); !fault.empty()) {
      throw InputError(fmt::format("snapshot file '{}' {}", abridged(file.path, 300), fault));
    }
    total += file.link.empty() ? file.size : 0;
  }
  if (total > kMaxSnapshotBytes)
    throw InputError(fmt::format("a snapshot may be {} GiB at most", kMaxSnapshotBytes >> 30U));
}

std::string text_of(const Manifest& manifest) {
  std::string text = R"({"files":[)";
  text.reserve(manifest.files.size() * 192);
  for (const SnapshotFile& file : manifest.files) {
    if (&file != manifest.files.data()) text += ',';
    if (file.link.empty() && is_simple_text(file.path) && is_sha256(file.digest)) {
      text.append(R"({"digest":")").append(file.digest).append(R"(","executable":)");
      text.append(file.executable ? "true" : "false").append(R"(,"link":"","path":")").append(file.path);
      text.append(R"(","size":)").append(std::to_string(file.size)).append("}");
    } else {
      text += dump_json(file);
    }
  }
  text += "]}";
  return text;
}

std::set<std::string> find_changed_files(const Manifest& one, const Manifest& other) {
  const auto key = [](const SnapshotFile& file) {
    return std::tie(file.path, file.digest, file.executable, file.link);
  };
  std::vector<SnapshotFile> different;
  std::ranges::set_symmetric_difference(one.files, other.files, std::back_inserter(different), {}, key, key);
  std::set<std::string> paths;
  for (const SnapshotFile& file : different) paths.insert(file.path);
  return paths;
}

bool is_contained_link(const std::string& path, const std::string& target) {
  // In a normal path ".." comes only at the front, where it climbs through real folders.
  const fs::path normal = fs::path(target).lexically_normal();
  if (normal.is_absolute() || normal.string() != target || storable(target) != target) return false;
  return std::ranges::count(normal, fs::path("..")) <= std::ranges::count(path, '/');
}

std::optional<std::string> parse_lfs_pointer(std::string_view content) {
  constexpr std::string_view kOid = "oid sha256:";
  if (content.size() > 1024 || !content.starts_with("version https://git-lfs.github.com/spec/")) return std::nullopt;
  for (const auto& line : split(decode_text_file(content), '\n')) {
    if (line.starts_with(kOid) && is_sha256(line.substr(kOid.size()))) return line.substr(kOid.size());
  }
  return std::nullopt;
}

}  // namespace fleet
