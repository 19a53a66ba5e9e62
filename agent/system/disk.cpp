#include "agent/system/disk.hpp"

#include <fmt/core.h>
#include <sys/statvfs.h>

#include <algorithm>

#include "agent/system/limits.hpp"

namespace fleet {
namespace {

constexpr Seconds kBetweenLooks{0.2};
constexpr std::uint64_t kLeastInodes = 64;

}  // namespace

DiskGauge::DiskGauge(fs::path folder, std::optional<std::int64_t> least_free)
    : folder_(std::move(folder)), least_free_(least_free), watcher_([this](const std::stop_token& stop) {
        while (sleep_for(kBetweenLooks, stop)) look();
      }) {}

std::string DiskGauge::shortage() const {
  const Room room = look();
  if (room.lacks_inodes) return fmt::format("the disk under {} has room for no more files", folder_.string());
  if (room.free >= room.wanted) return {};
  return fmt::format("the disk under {} has less than {} MB free (min_free_gb)", folder_.string(),
                     (room.wanted + kMegabyte - 1) / kMegabyte);
}

bool DiskGauge::was_full_since(Clock::time_point start) const {
  look();
  return last_full_.load() >= start;
}

bool DiskGauge::explains(std::string_view output, Clock::time_point start) const {
  const auto says = [&](std::string_view words) { return output.find(words) != std::string_view::npos; };
  // What could not be written may have been removed before the gauge looked, and the gauge sees no quota.
  return was_full_since(start) || (says("No space left on device") && last_low_.load() >= start) ||
         says("Disk quota exceeded");
}

DiskGauge::Room DiskGauge::look() const {
  struct statvfs disk{};
  if (statvfs(folder_.c_str(), &disk) != 0 || disk.f_blocks == 0) return {};
  const auto capacity = static_cast<std::int64_t>(disk.f_blocks * disk.f_frsize);
  const std::int64_t nearly_nothing = std::min(16 * kMegabyte, capacity / 100);
  // A file system without a fixed number of inodes says that it has none.
  const Room room{static_cast<std::int64_t>(disk.f_bavail * disk.f_frsize),
                  std::max(nearly_nothing, least_free_.value_or(std::min(kGigabyte / 4, capacity / 20))),
                  disk.f_files > 0 && disk.f_favail < kLeastInodes};
  if (room.lacks_inodes || room.free < nearly_nothing) last_full_ = Clock::now();
  if (room.free < std::max(room.wanted, kGigabyte)) last_low_ = Clock::now();
  return room;
}

}  // namespace fleet
