#pragma once

#include <cstdint>
#include <string>

namespace fleet {

constexpr std::int64_t kMegabyte = std::int64_t{1} << 20U;
constexpr std::int64_t kGigabyte = std::int64_t{1} << 30U;

/// What one sandbox of an untrusted run may take.
struct SandboxLimits {
  std::int64_t memory_bytes = 0;
  /// Each thread counts.
  std::int64_t processes = 4096;
  /// With all that the run's other sandboxes have written.
  std::int64_t disk_bytes = 20 * kGigabyte;
  std::int64_t output_bytes = 256 * kMegabyte;

  // What to say of one that has taken more. Each goes on from "the op".
  std::string memory_breach() const;
  std::string process_breach() const;
  std::string disk_breach() const;
  std::string output_breach() const;
};

}  // namespace fleet
