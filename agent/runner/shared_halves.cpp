#include "agent/runner/shared_halves.hpp"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <bit>

#include "shared/base/error.hpp"
#include "shared/base/fd.hpp"

namespace fleet {

SharedHalves::~SharedHalves() {
  for (const auto& windows : windows_) {
    for (const std::span<std::byte> window : windows) munmap(window.data(), window.size());
  }
}

std::byte* SharedHalves::address_of(std::size_t offset, std::size_t bytes) {
  constexpr std::size_t kSmallestWindow = std::size_t{4} << 20U;
  const std::size_t start = offset < half_ ? 0 : half_;
  std::vector<std::span<std::byte>>& windows = windows_.at(start / half_);
  const std::size_t end = std::min(offset - start + bytes + 1, half_);  // An empty tensor too lies inside.
  if (windows.empty() || windows.back().size() < end) {
    rlimit space{};
    const bool is_limited = getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur != RLIM_INFINITY;
    const std::size_t size = is_limited ? std::min(half_, std::bit_ceil(std::max(end, kSmallestWindow))) : half_;
    void* window =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file_, static_cast<off_t>(start));
    if (window == MAP_FAILED)
      throw_errno(is_limited ? "the tensors do not fit under 'ulimit -v'" : "cannot map shared memory");
    madvise(window, size, MADV_DONTFORK);
    madvise(window, size, MADV_DONTDUMP);
    windows.emplace_back(static_cast<std::byte*>(window), size);
  }
  return windows.back().data() + (offset - start);
}

std::size_t SharedHalves::offset_of(const std::byte* address) const {
  for (std::size_t half = 0; half < windows_.size(); ++half) {
    for (const std::span<std::byte> window : windows_.at(half)) {
      if (address >= window.data() && address < window.data() + window.size())
        return (half * half_) + static_cast<std::size_t>(address - window.data());
    }
  }
  throw std::logic_error("a tensor lies outside the arena");
}

}  // namespace fleet
