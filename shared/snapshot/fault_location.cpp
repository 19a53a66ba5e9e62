#include "shared/snapshot/fault_location.hpp"

#include <algorithm>
#include <regex>

namespace fleet {
namespace {

/// Longer lines name no file, and std::regex recurses on each character.
constexpr std::size_t kLongestLine = 600;

class Locator {
 public:
  Locator(const Manifest& manifest, fs::path root, fs::path directory)
      : manifest_(manifest), root_(std::move(root)), directory_(std::move(directory)) {}

  /// Those in the snapshot, in the order of the lines. Each pattern captures a path, then a line.
  std::vector<Location> find_all(const Strings& lines, const std::vector<std::regex>& patterns, bool root_first) const {
    std::vector<Location> found;
    for (const auto& line : lines) {
      const std::string start = line.substr(0, kLongestLine);
      for (const std::regex& pattern : patterns) {
        std::smatch match;
        const SnapshotFile* file =
            std::regex_search(start, match, pattern) ? resolve(match.str(1), root_first) : nullptr;
        if (file != nullptr) found.push_back({file->path, std::max(1, std::stoi(match.str(2)))});
      }
    }
    return found;
  }

  const SnapshotFile* resolve(const fs::path& path, bool root_first) const {
    if (path.is_absolute()) return manifest_.resolve(path.lexically_relative(root_));
    for (const fs::path& folder :
         root_first ? std::array{fs::path(), directory_} : std::array{directory_, fs::path()}) {
      if (const SnapshotFile* file = manifest_.resolve(folder / path)) return file;
    }
    // A build may have changed its folder. The path's end then tells, if only one file has it.
    std::string end = "/" + path.lexically_normal().string();
    while (end.starts_with("/../")) end.erase(0, 3);
    const auto has_end = [&](const SnapshotFile& file) { return ("/" + file.path).ends_with(end); };
    return std::ranges::count_if(manifest_.files, has_end) == 1 ? &*std::ranges::find_if(manifest_.files, has_end)
                                                                : nullptr;
  }

 private:
  const Manifest& manifest_;
  fs::path root_;
  fs::path directory_;
};

}  // namespace

std::optional<Location> locate_line(const Location& named, const Manifest& manifest, const fs::path& root,
                                    const fs::path& directory) {
  const SnapshotFile* file = Locator(manifest, root, directory).resolve(named.path, false);
  return file != nullptr ? std::optional(Location{file->path, std::max(named.line, 1)}) : std::nullopt;
}

std::optional<Location> locate_fault(std::string_view trace, const Manifest& manifest, const fs::path& root,
                                     const fs::path& directory) {
  static const std::vector<std::regex> errors{std::regex(R"(^\s*([^:]+):(\d{1,9}):(?:\d+:)? (?:fatal )?error)"),
                                              std::regex(R"(^\s*([^:]+)\((\d{1,9})\): (?:catastrophic )?error)"),
                                              std::regex(R"(^error: ([^:]+):(\d{1,9}):)"),
                                              std::regex(R"(^=+ .* in (?:.*/workspaces/\w+/)?([^:]+):(\d{1,9}))"),
                                              std::regex(R"(^([^:]+):(\d{1,9}): Failure)"),
                                              std::regex(R"(^CMake Error at ([^:]+):(\d{1,9}))")};
  static const std::vector<std::regex> frames{std::regex(R"re(^\s*File "(.+)", line (\d{1,9}))re"),
                                              std::regex(R"(^([^: ]+\.py):(\d{1,9}): )")};
  static const std::regex colours("\x1b\\[[0-9;]{0,20}[mK]");
  const Strings lines = split(std::regex_replace(std::string(trace), colours, ""), '\n');
  const Locator locator(manifest, root, directory);
  if (const auto found = locator.find_all(lines, errors, false); !found.empty()) return found.front();
  const auto found = locator.find_all(lines, frames, true);
  if (found.empty()) return std::nullopt;
  return trace.find("most recent call first") != std::string_view::npos ? found.front() : found.back();
}

}  // namespace fleet
