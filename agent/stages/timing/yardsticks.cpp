#include "agent/stages/timing/yardsticks.hpp"

#include <fmt/core.h>

#include "agent/stages/timing/turns.hpp"
#include "shared/base/names.hpp"

namespace fleet {
namespace {

/// A reference is written to be right, and may be far too slow to time.
constexpr Seconds kRivalBudget{30};

std::optional<Peaks> measure_peaks(const Cell& cell) {
  const bool on_gpu = cell.at.device.is_gpu();
  if (on_gpu && !contains(cell.python().packages, "torch")) return std::nullopt;
  const Framework framework = on_gpu ? Framework::pytorch : Framework::numpy;
  const RunnerKind kind{cell.at.run, cell.workspace, on_gpu ? &cell.at.device : nullptr, false, framework, framework};
  try {
    const auto runner = cell.at.runners.take(kind, cell.settings, true);
    runner->send(message::MeasurePeaks{cell.dtype});
    Seconds budget = cell.timeout();
    const auto measured = expect_reply<message::Measured>(runner->receive(budget, cell.at.log, cell.at.stop));
    const Peaks peaks{measured.flops_per_second, measured.bytes_per_second};
    return peaks.flops_per_second > 0 && peaks.bytes_per_second > 0 ? std::optional(peaks) : std::nullopt;
  } catch (const RunnerFault& fault) {
    cell.at.log.remark(fmt::format("measuring the device's peaks {}", fault.what()));
    return std::nullopt;
  }
}

std::optional<Peaks> find_peaks(const Cell& cell) {
  const std::pair key(cell.workspace->environment->id, cell.dtype);
  if (const auto known = cell.at.share.peaks.find(key); known != cell.at.share.peaks.end()) return known->second;
  const std::optional<Peaks> peaks = measure_peaks(cell);
  if (peaks && cell.workspace->scope->trusted()) cell.at.share.peaks.emplace(key, *peaks);
  return peaks;
}

/// By the op's own method, as far as the rival allows it.
void add_speedup(const Cell& cell, Callee& rival, Measurement& each) {
  message::Method method = each.method.shared_with(rival.begin_timing(each.timed.inputs()));
  Values samples;
  for_each_turn(cell.at.device, 1, [&](message::TakeTurn turn) {
    turn.method = method;
    const message::Sampled sampled = rival.take_turn(turn);
    samples.insert(samples.end(), sampled.samples.begin(), sampled.samples.end());
    method = sampled.method;
  });
  rival.end_timing();
  if (each.result.head) each.result.speedup = median_of(samples) / each.result.head->median;
  each.result.reference_timer = method.timer;
}

void add_roofline(const Cell& cell, Measurement& each, const std::optional<Peaks>& peaks) {
  const Benchmark& benchmark = each.timed.benchmark();
  if (!each.result.head || !benchmark.flops || !benchmark.bytes) return;
  each.result.roofline = place_on_roofline(*benchmark.flops, *benchmark.bytes, each.result.head->median, peaks);
  if (!peaks) each.result.notes.push_back("the device's peaks could not be measured in " + name_of(cell.dtype));
}

void add_throughput(Measurement& each, const std::optional<Peaks>& peaks) {
  const auto bytes = static_cast<double>(each.timed.bytes_moved());
  if (!each.result.head || bytes == 0) return;
  each.result.scaling = {bytes, bytes / each.result.head->median * 1e6,
                         peaks ? std::optional(peaks->bytes_per_second) : std::nullopt};
}

}  // namespace

bool rival_uses_device(const Cell& cell) {
  return !cell.at.device.is_gpu() || runs_on_gpu(cell, Role::rival, cell.op.benchmark.rival_framework);
}

void add_speedups(const Cell& cell, std::span<Measurement> measurements) {
  if (!cell.op.benchmark.rival || cell.settings.benchmarks.times_only) return;
  Callee rival(cell, {}, Role::rival, cell.op.benchmark.rival_framework, true);
  rival.retire();
  std::string trouble;
  for (Measurement& each : measurements) {
    BenchmarkResult& result = each.result;
    if (!result.head) continue;
    try {
      if (trouble.empty()) {
        rival.set_budget(std::min(kRivalBudget, cell.timeout()));
        add_speedup(cell, rival, each);
      }
    } catch (const RunnerFault& fault) {
      trouble = fault.kind() == RunnerFault::Kind::timeout ? "took too long" : fault.what();
    }
    if (!trouble.empty()) result.notes.push_back("no speed-up is given: when it was timed, the reference " + trouble);
  }
}

void add_rates(const Cell& cell, std::span<Measurement> measurements, bool has_several_sizes) {
  const bool counts_flops = !cell.op.benchmark.flops.empty();
  if (cell.settings.benchmarks.times_only || (!counts_flops && !has_several_sizes)) return;
  const std::optional<Peaks> peaks = find_peaks(cell);
  for (Measurement& each : measurements) {
    if (counts_flops) add_roofline(cell, each, peaks);
    if (has_several_sizes) add_throughput(each, peaks);
  }
}

}  // namespace fleet
