#include "agent/system/limits.hpp"

#include <fmt/core.h>

namespace fleet {
namespace {

std::string describe_breach(const char* deed, const char* key, std::int64_t limit, std::int64_t unit) {
  return fmt::format("{} than untrusted code may (the agent's untrusted_limits.{} = {:g})", deed, key,
                     static_cast<double>(limit) / static_cast<double>(unit));
}

}  // namespace

std::string SandboxLimits::memory_breach() const {
  return describe_breach("needed more memory", "memory_gb", memory_bytes, kGigabyte);
}

std::string SandboxLimits::process_breach() const {
  return describe_breach("started more processes and threads", "processes", processes, 1);
}

std::string SandboxLimits::disk_breach() const {
  return describe_breach("kept more in files", "disk_gb", disk_bytes, kGigabyte);
}

std::string SandboxLimits::output_breach() const {
  return describe_breach("printed more", "output_mb", output_bytes, kMegabyte);
}

}  // namespace fleet
