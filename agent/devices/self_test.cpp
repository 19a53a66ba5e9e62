#include "agent/devices/self_test.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fleet {
namespace {

constexpr std::size_t kLeastBytes = std::size_t{4} << 20U;
constexpr std::size_t kMostBytes = std::size_t{128} << 20U;

/// It differs from place to place, which shows a word that lands at the wrong address.
std::uint64_t pattern_at(std::size_t place, std::uint64_t flipped_bits) {
  return ((place + 1) * 0x9E37'79B9'7F4A'7C15ULL) ^ flipped_bits;
}

SelfTest conclude(SelfTest result, const std::string& finding) {
  fmt::print("\n{}\n", finding);
  return result;
}

}  // namespace

std::string find_memory_fault(Backend& backend) {
  std::vector<std::uint64_t> words(std::clamp(backend.flush_bytes(), kLeastBytes, kMostBytes) / 8);
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(words));
  Buffer first = backend.allocate(bytes.size());
  Buffer second = backend.allocate(bytes.size());
  for (const std::uint64_t flipped_bits : {std::uint64_t{0}, ~std::uint64_t{0}}) {
    for (std::size_t i = 0; i < words.size(); ++i) words[i] = pattern_at(i, flipped_bits);
    backend.upload(first, bytes.data(), bytes.size());
    backend.copy(second, first, bytes.size());
    std::ranges::fill(words, 0);
    backend.download(bytes.data(), second, bytes.size());
    for (std::size_t i = 0; i < words.size(); ++i) {
      if (words[i] == pattern_at(i, flipped_bits)) continue;
      return fmt::format("byte {} of {} was written as {:016x} and read as {:016x}", 8 * i, bytes.size(),
                         pattern_at(i, flipped_bits), words[i]);
    }
  }
  return {};
}

SelfTest run_self_test(const Device& device) {
  try {
    const std::string fault = find_memory_fault(*runtime_of(device.apis.at(0)).open(device));
    return conclude(fault.empty() ? SelfTest::passed : SelfTest::wrong_data, fault);
  } catch (const RunnerFault& fault) {
    // Others may hold all of its memory, or in exclusive mode, its only context.
    const bool is_taken =
        fault.kind() == RunnerFault::Kind::out_of_memory || fault.kind() == RunnerFault::Kind::occupied;
    return conclude(is_taken ? SelfTest::could_not_tell : SelfTest::device_error, fault.what());
  } catch (const std::exception& error) {
    return conclude(SelfTest::could_not_tell, error.what());
  }
}

}  // namespace fleet
