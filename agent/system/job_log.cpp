#include "agent/system/job_log.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>

#include "shared/protocol/agent.hpp"

namespace fleet {
namespace {

constexpr std::size_t kKeptEnd = std::size_t{32} << 10U;
constexpr std::size_t kTailBytes = 4000;
constexpr std::size_t kLongestDump = 32U << 10U;
/// Making bytes storable can triple them, so room is left for one more piece and the kept end.
constexpr std::int64_t kCap = kMaxLogBytes - (7 * kKeptEnd);

/// How many bytes at the end are the start of a UTF-8 character.
std::size_t unfinished_bytes(std::string_view bytes) {
  for (std::size_t count = 1; count <= 3 && count <= bytes.size(); ++count) {
    const int length = std::countl_one(static_cast<unsigned char>(bytes[bytes.size() - count]));
    if (length != 1) return static_cast<std::size_t>(length) > count ? count : 0;
  }
  return 0;
}

}  // namespace

void JobLog::write(std::string_view bytes) {
  if (bytes.empty()) return;
  at_line_start_ = bytes.back() == '\n';
  undecided_ += bytes;
  const std::size_t decided = undecided_.size() - masker_.count_undecided(undecided_);
  write_masked(masker_.mask(std::string_view(undecided_).substr(0, decided)));
  undecided_.erase(0, decided);
}

void JobLog::write_masked(std::string_view bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += kKeptEnd) {
    held_ += bytes.substr(at, kKeptEnd);
    const bool full = written_ >= kCap;
    const std::size_t kept = full ? std::min(held_.size(), kKeptEnd) : unfinished_bytes(held_);
    if (full) {
      dropped_ += static_cast<std::int64_t>(held_.size() - kept);
    } else {
      emit(storable(std::string_view(held_).substr(0, held_.size() - kept)));
    }
    held_.erase(0, held_.size() - kept);
  }
}

void JobLog::remark(std::string_view text) {
  write(fmt::format("{}[gpufleet] {}\n", at_line_start_ ? "" : "\n", text));
}

void JobLog::finish() {
  write_masked(masker_.mask(std::exchange(undecided_, {})));
  if (dropped_ > 0) emit(fmt::format("\n[gpufleet] {} bytes of output are left out here\n", dropped_));
  emit(storable(std::exchange(held_, "")));
}

void JobLog::emit(std::string text) {
  const std::int64_t offset = std::exchange(written_, written_ + std::ssize(text));
  if (!text.empty()) sink_(offset, std::move(text));
}

void OutputTail::append(std::string_view bytes) {
  bytes_ += bytes;
  total_bytes_ += std::ssize(bytes);
  if (bytes_.size() > kLongestDump) bytes_.erase(0, bytes_.size() - kLongestDump);
}

std::string OutputTail::text() const {
  // Python's dump of a crash begins with the frames that matter.
  const std::size_t dump = std::min(bytes_.rfind("Fatal Python error"), bytes_.rfind("(most recent call first):"));
  return storable(bytes_.substr(std::min(dump, bytes_.size() - std::min(bytes_.size(), kTailBytes))));
}

std::string OutputTail::last_line() const {
  const Strings lines = split(trim(bytes_), '\n');
  return lines.empty() ? "" : abridged(trim(lines.back()), 300);
}

bool drain_output(int fd, JobLog& log, OutputTail& tail) {
  std::array<char, 65536> buffer;
  // A program that never stops printing must not keep its deadline from being checked.
  for (int reads = 0; reads < 4; ++reads) {
    const ssize_t count = read(fd, buffer.data(), buffer.size());
    if (count <= 0) return count < 0;
    const std::string_view bytes(buffer.data(), static_cast<std::size_t>(count));
    log.write(bytes);
    tail.append(bytes);
  }
  return true;
}

}  // namespace fleet
