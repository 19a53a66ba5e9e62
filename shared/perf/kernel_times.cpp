#include "shared/perf/kernel_times.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "shared/perf/results.hpp"

namespace fleet {
namespace {

constexpr std::size_t kMostKernels = 20;
constexpr std::size_t kMostBlamed = 3;
/// Of the largest change among the kernels.
constexpr double kLeastBlamedShare = 0.1;

/// Each as it was in the process of its middle time, since processes that tune themselves may launch it differently.
std::map<std::string, KernelTime> find_usual(const KernelsOfProcesses& processes) {
  std::map<std::string, std::vector<KernelTime>> by_name;
  for (const auto& kernels : processes) {
    for (const KernelTime& kernel : kernels) by_name[kernel.name].push_back(kernel);
  }
  std::map<std::string, KernelTime> usual;
  for (auto& [name, seen] : by_name) {
    std::ranges::sort(seen, {}, &KernelTime::microseconds);
    if (2 * seen.size() >= processes.size()) usual.emplace(name, seen[seen.size() / 2]);
  }
  return usual;
}

std::string format_sizes(std::vector<std::int64_t> sizes) {
  while (sizes.size() > 1 && sizes.back() == 1) sizes.pop_back();
  Strings parts;
  for (const std::int64_t size : sizes) parts.push_back(std::to_string(size));
  return join(parts, "x");
}

std::string describe_launches(const KernelPair& kernel) {
  if (!kernel.base) return "new";
  if (!kernel.head) return "gone";
  const KernelTime& base = *kernel.base;
  const KernelTime& head = *kernel.head;
  Strings changes;
  if (base.launches != head.launches)
    changes.push_back(fmt::format("{} \u2192 {} launches", base.launches, head.launches));
  for (const auto& [what, sizes] : {std::pair("grid", &KernelTime::grid), std::pair("block", &KernelTime::block)}) {
    if (base.*sizes != head.*sizes)
      changes.push_back(fmt::format("{} {} \u2192 {}", what, format_sizes(base.*sizes), format_sizes(head.*sizes)));
  }
  if (const std::string resources = describe_change(base.resources, head.resources); !resources.empty())
    changes.push_back(resources);
  return join(changes);
}

double size_of_change(const KernelPair& kernel) {
  return std::fabs((kernel.head ? kernel.head->microseconds : 0) - (kernel.base ? kernel.base->microseconds : 0));
}

}  // namespace

std::vector<KernelPair> pair_kernels(const KernelsOfProcesses& base, const KernelsOfProcesses& head) {
  std::map<std::string, KernelPair> by_name;
  for (const auto& [name, kernel] : find_usual(base)) by_name[name].base = kernel;
  for (const auto& [name, kernel] : find_usual(head)) by_name[name].head = kernel;
  std::vector<KernelPair> pairs;
  for (auto& [name, pair] : by_name) {
    if (!base.empty()) pair.change = describe_launches(pair);
    pairs.push_back(std::move(pair));
  }
  std::ranges::stable_sort(pairs, std::greater(), size_of_change);
  pairs.resize(std::min(pairs.size(), kMostKernels));
  return pairs;
}

const std::string& name_of(const KernelPair& kernel) {
  static const std::string none;
  if (kernel.head) return kernel.head->name;
  return kernel.base ? kernel.base->name : none;
}

std::string format_time(const std::optional<KernelTime>& kernel) {
  return kernel ? format_time(kernel->microseconds) : "-";
}

std::vector<KernelPair> kernels_to_blame(const BenchmarkResult& benchmark) {
  const bool has_changed =
      benchmark.verdict == SpeedVerdict::slower || benchmark.verdict == SpeedVerdict::faster || benchmark.looks_slower;
  std::vector<KernelPair> blamed;
  for (const KernelPair& kernel : benchmark.kernels) {
    const bool is_large = size_of_change(kernel) >= kLeastBlamedShare * size_of_change(benchmark.kernels.front());
    if (has_changed && blamed.size() < kMostBlamed && (is_large || !kernel.change.empty())) blamed.push_back(kernel);
  }
  return blamed;
}

}  // namespace fleet
