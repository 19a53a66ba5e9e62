#pragma once

#include <string>

#include "agent/devices/backend.hpp"

namespace fleet {

/// The first argument that makes fleet-agent test the device that the second describes.
constexpr std::string_view kSelfTestFlag = "--self-test";

/// Its exit codes.
enum class SelfTest : std::uint8_t { passed = 0, wrong_data = 10, device_error = 11, could_not_tell = 12 };

/// Writes patterns to more of the device's memory than its cache holds, copies them there, and reads them back.
/// Returns how they differ; empty if they do not. Throws RunnerFault.
std::string find_memory_fault(Backend& backend);

/// The helper's side. Its last line says what it found.
SelfTest run_self_test(const Device& device);

}  // namespace fleet
