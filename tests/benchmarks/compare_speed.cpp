// Compares 64 million elements, beside a memcpy of as many bytes. Exits with 1 if it misses a target.
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <functional>

#include "shared/cases/values.hpp"
#include "shared/judge/compare.hpp"
#include "shared/judge/judge.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

constexpr std::int64_t kElements = std::int64_t{1} << 26U;
constexpr std::size_t kRounds = 7;

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double peak_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return 1024.0 * static_cast<double>(usage.ru_maxrss);
}

/// The peak only rises, so call it for ever wider dtypes.
bool meets_targets(DType dtype) {
  TensorView actual{"output", dtype, {kElements}};
  TensorView expected{"output", DType::float64, {kElements}};
  std::vector<std::byte> memory(expected.bytes() + actual.bytes());
  expected.data = memory.data();
  actual.data = memory.data() + expected.bytes();
  const Bounds bounds{resolve_tolerance({.preset = TolerancePreset::gpucheck}, dtype, dtype), dtype};
  std::array<double, kRounds> copying{};
  std::array<double, kRounds> comparing{};
  std::array<double, kRounds> judging{};
  std::size_t faults = 0;
  for (std::size_t round = 0; round < kRounds; ++round) {
    // It reads one half and writes the other, and so moves as many bytes as a comparison has to read.
    copying.at(round) =
        seconds_of([&] { std::memcpy(memory.data() + (memory.size() / 2), memory.data(), memory.size() / 2); });
    fill_input({.name = "x"}, {}, expected);
    convert(expected, actual);
    comparing.at(round) = seconds_of([&] { faults += compare(actual, expected, bounds).mismatches; });
    judging.at(round) = seconds_of([&] { faults += judge({}, dtype, {}, {actual}, {expected}, {}).findings.size(); });
  }
  const auto bytes = static_cast<double>(memory.size());
  const auto rate_of = [&](std::array<double, kRounds> seconds) {
    std::ranges::sort(seconds);
    return bytes / seconds[kRounds / 2] / 1e9;
  };
  const double share = rate_of(comparing) / rate_of(copying);
  const double overhead = (peak_bytes() / bytes) - 1;
  fmt::print("{:9} in GB/s: memcpy {:.1f}, compare {:.1f} ({:.2f} of it), whole judge {:.1f}; {:.1f}% more memory\n",
             name_of(dtype), rate_of(copying), rate_of(comparing), share, rate_of(judging), 100 * overhead);
  return faults == 0 && share >= 1.0 / 3 && overhead < 0.1;
}

}  // namespace
}  // namespace fleet

int main() try {
  using enum fleet::DType;
  return std::ranges::count(std::array{float16, bfloat16, float32, float64}, false, fleet::meets_targets) > 0 ? 1 : 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
