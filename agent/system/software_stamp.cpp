#include "agent/system/software_stamp.hpp"

#include <fmt/core.h>
#include <fts.h>
#include <sys/stat.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <memory>

#include "agent/system/sandbox.hpp"
#include "shared/base/digest.hpp"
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

/// False if there was too much to look at.
bool walk(Strings roots, const std::vector<fs::path>& hidden, const std::stop_token& stop,
          const std::function<void(const FTSENT&)>& visit) {
  std::vector<char*> list;
  for (std::string& root : roots) list.push_back(root.data());
  list.push_back(nullptr);
  const std::unique_ptr<FTS, int (*)(FTS*)> tree(
      fts_open(list.data(), FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, nullptr), fts_close);
  const Deadline deadline = after(kLongestLook);
  while (FTSENT* entry = tree ? fts_read(tree.get()) : nullptr) {
    if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL) visit(*entry);
    if (entry->fts_info != FTS_D) continue;
    if (stop.stop_requested()) throw Stopped();
    if (Clock::now() > deadline) return false;
    is_no_software(*entry, hidden) ? void(fts_set(tree.get(), entry, FTS_SKIP)) : visit(*entry);
  }
  return tree != nullptr;
}

Strings roots_of(const Strings& readable) {
  Strings roots{"/etc/alternatives"};
  for (const fs::path& folder : outermost_folders(readable)) {
    if (!contains({"/etc", "/sys", "/nix", "/run/systemd/resolve"}, folder.string())) roots.push_back(folder);
  }
  return roots;
}

}  // namespace

std::optional<std::string> stamp_software(const Strings& readable, const std::vector<fs::path>& hidden,
                                          const std::stop_token& stop) {
  std::size_t sum = 0;  // So the order does not matter.
  const auto add = [&](const FTSENT& entry) { sum += entry.fts_info == FTS_D ? 0 : stamp_of(entry); };
  return walk(roots_of(readable), hidden, stop, add) ? std::optional(fmt::format("{:016x}", sum)) : std::nullopt;
}

double find_last_change(const Strings& readable, const std::vector<fs::path>& hidden, const std::stop_token& stop) {
  double last = 0;
  const auto note = [&](const FTSENT& entry) {
    const timespec& time = entry.fts_statp->st_ctim;
    last = std::max(last, static_cast<double>(time.tv_sec) + (1e-9 * static_cast<double>(time.tv_nsec)));
  };
  return walk(roots_of(readable), hidden, stop, note) ? last : std::numeric_limits<double>::infinity();
}

std::string stamp_tree(const fs::path& path, bool with_times, const std::stop_token& stop) {
  std::size_t sum = 0;
  const auto add = [&](const FTSENT& entry) {
    if (entry.fts_info == FTS_D) return;
    const struct stat& file = *entry.fts_statp;
    const timespec time = with_times ? file.st_mtim : timespec{};
    const std::string_view name = std::string_view(entry.fts_path).substr(path.native().size());
    sum += std::hash<std::string>()(fmt::format("{} {} {}.{}", name, file.st_size, time.tv_sec, time.tv_nsec));
  };
  return walk({path}, {}, stop, add) ? fmt::format("{:x}", sum) : random_hex(8);
}

std::string stamp_listing(const fs::path& folder) {
  std::size_t sum = 0;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (const std::string name = entry->path().filename(); name != "__pycache__") sum += std::hash<std::string>()(name);
  }
  return fmt::format("{:x}", sum);
}

}  // namespace fleet
