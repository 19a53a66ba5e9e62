#include "agent/system/watchdog.hpp"

#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "agent/system/processes.hpp"
#include "agent/system/tree.hpp"
#include "shared/base/error.hpp"
#include "shared/base/text.hpp"

namespace fleet {
namespace {

constexpr Seconds kShortestPause{0.05};
constexpr Seconds kLongestPause{1};
/// Between those bounds, looking takes a twentieth of a core.
constexpr double kPausePerLook = 20;
/// For the account's other programs, whose threads the kernel counts too.
constexpr std::int64_t kSpareThreads = 1024;

/// What no walk through the box finds.
class HiddenFiles {
 public:
  HiddenFiles(const ProcessList& processes, const fs::path& box) {
    struct stat status{};
    if (stat(box.c_str(), &status) == 0) box_device_ = status.st_dev;
    for (const char* folder : kScratchFolders) {
      if (stat(folder, &status) == 0) counted_devices_.insert(status.st_dev);  // The host's, until a sandbox is set up.
    }
    for (const ProcessFacts& process : processes) {
      add_scratch_folders(process.pid);
      add_unlinked_files(process.pid);
    }
  }

  /// In a sandbox's own /tmp and /dev/shm, which are memory.
  std::int64_t scratch_bytes = 0;
  std::int64_t unlinked_bytes = 0;
  std::int64_t memory_file_bytes = 0;

 private:
  static constexpr std::array kScratchFolders{"/tmp", "/dev/shm"};

  void add_scratch_folders(pid_t pid) {
    constexpr std::uint64_t kInodeBytes = 1024;
    for (const char* folder : kScratchFolders) {
      const std::string path = proc_path(pid, "root").string() + folder;
      struct stat status{};
      struct statfs use{};
      if (stat(path.c_str(), &status) != 0 || !counted_devices_.insert(status.st_dev).second ||
          statfs(path.c_str(), &use) != 0 || use.f_type != TMPFS_MAGIC)
        continue;
      scratch_bytes += (static_cast<std::int64_t>(use.f_blocks - use.f_bfree) * use.f_bsize) +
                       static_cast<std::int64_t>((use.f_files - use.f_ffree) * kInodeBytes);
    }
  }

  void add_unlinked_files(pid_t pid) {
    std::error_code gone;
    for (fs::directory_iterator entry(proc_path(pid, "fd"), gone), end; !gone && entry != end; entry.increment(gone)) {
      struct stat status{};
      if (stat(entry->path().c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
      std::error_code closed;
      const std::string name = fs::read_symlink(entry->path(), closed);
      const bool is_in_memory = name.starts_with("/memfd:");
      const bool is_unlinked = status.st_nlink == 0 && status.st_dev == box_device_;
      if ((is_in_memory || is_unlinked) && counted_files_.emplace(status.st_dev, status.st_ino).second)
        (is_in_memory ? memory_file_bytes : unlinked_bytes) += status.st_blocks * 512;
    }
  }

  dev_t box_device_ = 0;
  std::set<dev_t> counted_devices_;
  std::set<std::pair<dev_t, ino_t>> counted_files_;
};

std::optional<std::int64_t> bytes_in(const std::string& rollup, const std::string& field) {
  const std::size_t at = rollup.find('\n' + field + ':');
  if (at == std::string::npos) return std::nullopt;
  const Strings words = split(rollup.substr(at + field.size() + 2, 40), ' ');
  return words.empty() ? 0 : parse_integer(words.front()).value_or(0) * 1024;
}

/// Forks share most of their pages. Sharing those out is slow, so it is done only where the plain sum is too much.
bool takes_more_memory(const ProcessList& processes, std::int64_t in_files, std::int64_t limit) {
  std::int64_t resident = 0;
  for (const ProcessFacts& process : processes) resident += process.resident_bytes;
  if (resident + in_files <= limit) return false;
  std::int64_t own = 0;
  std::int64_t shared = 0;
  for (const ProcessFacts& process : processes) {
    const std::string rollup = read_proc_file(process.pid, "smaps_rollup");
    const std::optional<std::int64_t> anonymous = bytes_in(rollup, "Pss_Anon");
    own += anonymous ? *anonymous : find_process(process.pid).value_or(ProcessFacts{}).resident_bytes;
    own += bytes_in(rollup, "SwapPss").value_or(0);
    shared += bytes_in(rollup, "Pss_Shmem").value_or(0);
  }
  return own + std::max(shared, in_files) > limit;
}

std::int64_t count_threads(const ProcessList& processes) {
  std::int64_t threads = 0;
  for (const ProcessFacts& process : processes) threads += std::max<std::int64_t>(process.threads, 1);
  return threads;
}

void lower_limit(decltype(RLIMIT_NPROC) resource, std::int64_t most) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit = {std::min(limit.rlim_cur, static_cast<rlim_t>(most)), std::min(limit.rlim_max, static_cast<rlim_t>(most))};
  setrlimit(resource, &limit);
}

}  // namespace

Watchdog::Watchdog(const SandboxLimits& limits, fs::path box, std::function<void(const std::string&)> on_breach)
    : limits_(limits),
      box_(std::move(box)),
      on_breach_(std::move(on_breach)),
      process_watcher_(
          [this](const std::stop_token& stop) { keep_looking([this] { return look_at_processes(); }, stop); }),
      box_watcher_([this](const std::stop_token& stop) { keep_looking([&] { return look_at_box(stop); }, stop); }) {}

void Watchdog::finish() {
  process_watcher_ = {};
  box_watcher_ = {};
  // A command may have ended between two looks.
  if (const std::string breach = look_at_box({}); !breach.empty() && !has_seen_breach_.exchange(true))
    on_breach_(breach);
  const auto is_over = [&] { return measure_untrusted_tree(box_, limits_.disk_bytes).bytes > limits_.disk_bytes; };
  if (!has_seen_breach_ || !is_over()) return;
  // The writer may be in another sandbox, whose keeper would find the evidence gone and let it run on.
  std::ofstream(overflows_file(), std::ios::app) << '.';
  // The large ones first, since they are the likely cause. A small one in a workspace may be the run's own source.
  remove_new_files(box_, start_, limits_.disk_bytes / 64);
  for (const char* homes : {"homes", "home"}) {
    if (is_over()) remove_new_files(box_ / homes, start_, 0);
  }
}

std::uintmax_t Watchdog::count_overflows() const {
  std::error_code missing;
  const std::uintmax_t count = fs::file_size(overflows_file(), missing);
  return missing ? 0 : count;
}

void Watchdog::keep_looking(const std::function<std::string()>& look, const std::stop_token& stop) {
  for (Seconds pause = kShortestPause; sleep_for(pause, stop) && !has_seen_breach_;) {
    const Clock::time_point start = Clock::now();
    const std::string breach = look();
    if (!breach.empty() && !has_seen_breach_.exchange(true)) on_breach_(breach);
    pause = std::clamp(since(start) * kPausePerLook, kShortestPause, kLongestPause);
  }
}

std::string Watchdog::look_at_processes() const {
  const ProcessList processes = find_own_descendants();
  if (count_threads(processes) > limits_.processes) return limits_.process_breach();
  // Where it is a pipe, its reader counts.
  if (struct stat output{}; fstat(STDOUT_FILENO, &output) == 0 && output.st_size > limits_.output_bytes)
    return limits_.output_breach();
  const HiddenFiles hidden(processes, box_);
  if (box_bytes_ + hidden.scratch_bytes + hidden.unlinked_bytes > limits_.disk_bytes) return limits_.disk_breach();
  const std::int64_t in_files = hidden.scratch_bytes + hidden.memory_file_bytes;
  return takes_more_memory(processes, in_files, limits_.memory_bytes) ? limits_.memory_breach() : "";
}

std::string Watchdog::look_at_box(const std::stop_token& stop) {
  try {
    const TreeSize size = measure_untrusted_tree(box_, limits_.disk_bytes, stop);
    box_bytes_ = size.bytes;
    if (size.is_too_deep) return "nested folders deeper than untrusted code may";
    return size.bytes > limits_.disk_bytes || count_overflows() > earlier_overflows_ ? limits_.disk_breach() : "";
  } catch (const Stopped&) {
    return {};
  }
}

void set_backstops(const SandboxLimits& limits) {
  ProcessList own = list_processes();
  std::erase_if(own, [](const ProcessFacts& process) { return process.user != getuid(); });
  lower_limit(RLIMIT_NPROC, count_threads(own) + (2 * limits.processes) + kSpareThreads);
  lower_limit(RLIMIT_FSIZE, 2 * std::max({limits.disk_bytes, limits.memory_bytes, limits.output_bytes}));
}

}  // namespace fleet
