#include "agent/system/software_stamp.hpp"

#include <fmt/core.h>
#include <fts.h>

#include <algorithm>
#include <memory>

#include "agent/system/sandbox.hpp"
#include "shared/base/error.hpp"
#include "shared/base/time.hpp"

namespace fleet {
namespace {

constexpr Seconds kLongestLook{15};

/// What no build reads, or what changes by itself.
bool is_no_software(const FTSENT& entry, const std::vector<fs::path>& hidden) {
  const std::string_view path(entry.fts_path, entry.fts_pathlen);
  return path.ends_with("/__pycache__") || path.ends_with("/.git") || path == "/usr/share/doc" ||
         path == "/usr/share/man" || path == "/usr/share/locale" ||
         std::ranges::any_of(hidden, [&](const fs::path& each) { return each.native() == path; });
}

std::size_t stamp_of(const FTSENT& entry) {
  const struct stat& file = *entry.fts_statp;
  return std::hash<std::string>()(fmt::format("{} {} {} {}.{}", entry.fts_path, file.st_size, file.st_mtim.tv_sec,
                                              file.st_ctim.tv_sec, file.st_ctim.tv_nsec));
}

}  // namespace

std::optional<std::string> stamp_software(const Strings& readable, const std::vector<fs::path>& hidden,
                                          const std::stop_token& stop) {
  Strings roots{"/etc/alternatives"};
  for (const fs::path& folder : outermost_folders(readable)) {
    if (!contains({"/etc", "/sys", "/nix", "/run/systemd/resolve"}, folder.string())) roots.push_back(folder);
  }
  std::vector<char*> list;
  for (std::string& root : roots) list.push_back(root.data());
  list.push_back(nullptr);
  const std::unique_ptr<FTS, int (*)(FTS*)> walk(fts_open(list.data(), FTS_PHYSICAL | FTS_NOCHDIR, nullptr), fts_close);
  const Deadline deadline = after(kLongestLook);
  std::size_t sum = 0;  // So the order does not matter.
  while (FTSENT* entry = walk ? fts_read(walk.get()) : nullptr) {
    if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL) sum += stamp_of(*entry);
    if (entry->fts_info != FTS_D) continue;
    if (stop.stop_requested()) throw Stopped();
    if (Clock::now() > deadline) return std::nullopt;
    if (is_no_software(*entry, hidden)) fts_set(walk.get(), entry, FTS_SKIP);
  }
  return walk ? std::optional(fmt::format("{:016x}", sum)) : std::nullopt;
}

}  // namespace fleet
