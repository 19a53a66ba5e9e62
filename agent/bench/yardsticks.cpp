#include "agent/bench/yardsticks.hpp"

#include <fmt/core.h>

#include "shared/base/json.hpp"

namespace fleet {
namespace {

/// A reference is written to be right, and may be far too slow to time.
constexpr Seconds kRivalBudget{30};

std::optional<Peaks> measure_peaks(const Job& job, Host& host) {
  const bool on_gpu = job.device.is_gpu();
  if (on_gpu && !contains(host.interpreter(job.op.environment).packages, "torch")) return std::nullopt;
  const Framework framework = on_gpu ? Framework::pytorch : Framework::numpy;
  const RunnerKind kind{job.shard.run, job.workspace, job.op.environment, on_gpu ? &job.device : nullptr,
                        false,         framework,     framework};
  try {
    const auto runner = job.runners.take(kind, job.shard.settings, true);
    runner->send({{"do", "peaks"}, {"dtype", job.dtype}});
    Seconds budget(job.shard.settings.test_timeout);
    const Json reply = runner->receive(budget, job.log, job.stop);
    const Peaks peaks{reply.value("flops_per_second", 0.0), reply.value("bytes_per_second", 0.0)};
    return peaks.flops_per_second > 0 && peaks.bytes_per_second > 0 ? std::optional(peaks) : std::nullopt;
  } catch (const RunnerFault& fault) {
    job.log.remark(fmt::format("measuring the device's peaks {}", fault.what()));
    return std::nullopt;
  }
}

std::optional<Peaks> find_peaks(const Job& job, Host& host) {
  const std::pair key(job.op.environment, job.dtype);
  if (const auto known = job.share.peaks.find(key); known != job.share.peaks.end()) return known->second;
  const std::optional<Peaks> peaks = measure_peaks(job, host);
  if (peaks && job.shard.trusted) job.share.peaks.emplace(key, *peaks);
  return peaks;
}

}  // namespace

bool rival_uses_device(const Job& job) {
  return !job.device.is_gpu() || Callee::runs_on_gpu(job, Callee::Role::rival, job.op.benchmark.rival_framework);
}

void add_speedups(const Job& job, std::span<Measurement> measurements) {
  if (!job.op.benchmark.rival || job.shard.settings.benchmarks.times_only) return;
  Callee rival(job, Callee::Role::rival, job.op.benchmark.rival_framework, true);
  rival.retire();
  std::string trouble;
  for (Measurement& each : measurements) {
    BenchmarkResult& result = each.result;
    if (!result.head) continue;
    try {
      if (trouble.empty()) {
        rival.set_budget(std::min(kRivalBudget, Seconds(job.shard.settings.test_timeout)));
        const Timing timing = rival.time(each.timed.inputs());
        result.speedup = median_of(timing.samples) / result.head->median;
        result.reference_timer = timing.timer;
      }
    } catch (const RunnerFault& fault) {
      trouble = fault.kind() == RunnerFault::Kind::timeout ? "took too long" : fault.what();
    }
    if (!trouble.empty()) result.notes.push_back("no speed-up is given: when it was timed, the reference " + trouble);
  }
}

void add_rooflines(const Job& job, Host& host, std::span<Measurement> measurements) {
  if (job.op.benchmark.flops.empty() || job.shard.settings.benchmarks.times_only) return;
  const std::optional<Peaks> peaks = find_peaks(job, host);
  for (Measurement& each : measurements) {
    const Benchmark& benchmark = each.timed.benchmark();
    if (!each.result.head || !benchmark.flops || !benchmark.bytes) continue;
    each.result.roofline = place_on_roofline(*benchmark.flops, *benchmark.bytes, each.result.head->median, peaks);
    if (!peaks) each.result.notes.push_back("the device's peaks could not be measured in " + name_of(job.dtype));
  }
}

}  // namespace fleet
