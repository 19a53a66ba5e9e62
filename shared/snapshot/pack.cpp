#include "shared/snapshot/pack.hpp"

#include <set>

#include "shared/base/error.hpp"
#include "shared/base/text.hpp"

namespace fleet {

void append_to_pack(std::string& pack, std::string_view content) {
  pack += std::to_string(content.size());
  pack += '\n';
  pack += content;
}

std::vector<std::string_view> unpack(std::string_view pack) {
  std::vector<std::string_view> contents;
  while (!pack.empty()) {
    const auto newline = pack.find('\n');
    const auto size = parse_integer(pack.substr(0, newline));
    if (newline == std::string_view::npos || !size || *size < 0)
      throw InputError("a pack entry must start with its size");
    pack.remove_prefix(newline + 1);
    if (*size > std::ssize(pack)) throw InputError("the pack is cut short");
    contents.push_back(pack.substr(0, static_cast<std::size_t>(*size)));
    pack.remove_prefix(contents.back().size());
  }
  return contents;
}

std::vector<std::vector<SnapshotFile>> group_for_transfer(const std::vector<SnapshotFile>& files) {
  constexpr std::int64_t kGroupBytes = 8U << 20U;
  constexpr std::size_t kGroupFiles = 1000;
  std::vector<std::vector<SnapshotFile>> groups;
  std::set<std::string> seen;
  std::int64_t bytes = 0;
  for (const SnapshotFile& file : files) {
    if (!seen.insert(file.digest).second) continue;
    if (groups.empty() || bytes + file.size > kGroupBytes || groups.back().size() == kGroupFiles) {
      groups.emplace_back();
      bytes = 0;
    }
    groups.back().push_back(file);
    bytes += file.size;
  }
  return groups;
}

}  // namespace fleet
