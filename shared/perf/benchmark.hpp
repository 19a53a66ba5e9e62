#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "shared/base/environment.hpp"
#include "shared/base/json_fwd.hpp"
#include "shared/base/text.hpp"
#include "shared/spec/benchmark_spec.hpp"
#include "shared/spec/resources.hpp"
#include "shared/stats/describe.hpp"

namespace fleet {

// Times are in microseconds, and changes are fractions: 0.05 is 5% more time.

FLEET_ENUM(SpeedVerdict, slower, faster, same, inconclusive);

/// Whether the base had something to compare with.
enum class BaseState : std::uint8_t { compared, absent, changed, broken };

constexpr auto enum_names(BaseState /*tag*/) {
  return std::array{"compared", "new", "changed", "broken"};
}

/// From the most exact to the least.
FLEET_ENUM(Timer, kernels, held_events, events, host);

enum class Bound : std::uint8_t { memory, compute, balanced, launch };

constexpr auto enum_names(Bound /*tag*/) {
  return std::array{"memory_bound", "compute_bound", "balanced", "launch_bound"};
}

/// Of all samples together.
struct TimingSummary {
  int processes = 0;
  std::int64_t samples = 0;
  double median = 0;
  double mean = 0;
  double deviation = 0;
  double min = 0;
  double p5 = 0;
  double p25 = 0;
  double p75 = 0;
  double p95 = 0;
  double p99 = 0;
  double max = 0;
  FLEET_MEMBERS(processes, samples, median, mean, deviation, min, p5, p25, p75, p95, p99, max);
};

struct Roofline {
  /// Flops per byte.
  double intensity = 0;
  double flops_per_second = 0;
  double bytes_per_second = 0;
  // These are unset where the device's peaks could not be measured.
  std::optional<Bound> bound;
  /// The rate reached, over the roof at this intensity.
  std::optional<double> efficiency;
  std::optional<double> peak_flops_per_second;
  std::optional<double> peak_bytes_per_second;
  FLEET_MEMBERS(intensity, flops_per_second, bytes_per_second, bound, efficiency, peak_flops_per_second,
                peak_bytes_per_second);
};

/// Where a benchmark lies among the other sizes of its op.
struct ScalingPoint {
  /// Of its inputs and outputs.
  double bytes = 0;
  double bytes_per_second = 0;
  /// Unset where it could not be measured.
  std::optional<double> peak_bytes_per_second;
  /// Unset where nothing tells.
  std::optional<Bound> bound;
  FLEET_MEMBERS(bytes, bytes_per_second, peak_bytes_per_second, bound);
};

/// One kernel's part in a call. A copy or a fill counts as a kernel without sizes.
struct KernelTime {
  std::string name;
  std::int64_t launches = 0;
  /// Of all its launches.
  double microseconds = 0;
  // The rest is of the launches that take most of that.
  std::vector<std::int64_t> grid;
  std::vector<std::int64_t> block;
  Resources resources;
  FLEET_MEMBERS(name, launches, microseconds, grid, block, resources);
};

/// A side that does not launch it is unset.
struct KernelPair {
  std::optional<KernelTime> base;
  std::optional<KernelTime> head;
  /// "1 → 2 launches, 32 → 96 registers"; empty if only its time can differ.
  std::string change;
  FLEET_MEMBERS(base, head, change);
};

struct BenchmarkResult {
  std::string name;
  /// Unset where it could not be timed.
  std::optional<TimingSummary> head;
  std::optional<TimingSummary> base;
  /// These two are unset in a run without a base.
  std::optional<SpeedVerdict> verdict;
  std::optional<BaseState> base_state;
  /// It is inconclusive, though its numbers lie above `min_effect`. That is no pass.
  bool looks_slower = false;
  /// Why it could not be timed, or is inconclusive.
  std::string reason;
  double min_effect = kDefaultMinEffect;
  std::optional<double> change;
  /// For the change, at 95%.
  std::optional<std::array<double, 2>> interval;
  /// Of the t-test over processes.
  std::optional<double> p_value;
  /// These two take every sample as independent, so they describe and do not decide.
  std::optional<double> mann_whitney_p;
  std::optional<double> cohens_d;
  std::optional<Timer> timer;
  /// The reference's median time over the op's.
  std::optional<double> speedup;
  std::optional<Timer> reference_timer;
  std::optional<Roofline> roofline;
  std::optional<ScalingPoint> scaling;
  /// Those whose time changed most come first, or without a base, the longest.
  std::vector<KernelPair> kernels;
  Strings notes;
  FLEET_MEMBERS(name, head, base, verdict, base_state, looks_slower, reason, min_effect, change, interval, p_value,
                mann_whitney_p, cohens_d, timer, speedup, reference_timer, roofline, scaling, kernels, notes);
};

/// The base's worst error, on the same cases and as a fraction of the same tolerance.
struct AccuracyResult {
  BaseState base_state = BaseState::compared;
  /// Why it was not compared.
  std::string reason;
  std::optional<double> base_worst_error;
  bool regressed = false;
  FLEET_MEMBERS(base_state, reason, base_worst_error, regressed);
};

/// What a time depends on besides the code.
struct Platform {
  std::string product;
  std::string uuid;
  std::string driver;
  /// Of compilers, Python and frameworks, by name.
  Variables versions;
  FLEET_MEMBERS(product, uuid, driver, versions);
};

/// A card's state as a process finished timing. What the device does not tell is unset.
struct CardState {
  std::optional<int> core_mhz;
  std::optional<int> memory_mhz;
  std::optional<int> celsius;
  std::optional<Strings> throttle_reasons;
  FLEET_MEMBERS(core_mhz, memory_mhz, celsius, throttle_reasons);
};

FLEET_ENUM(Side, head, base);

/// The samples of each process.
using Processes = std::vector<Values>;

/// One side of one benchmark, raw.
struct Recording {
  std::string name;
  Side side = Side::head;
  /// A digest of what is timed, apart from the code.
  std::string definition;
  double min_effect = kDefaultMinEffect;
  Timer timer = Timer::host;
  /// Times by two versions of a timer cannot be compared.
  int timer_version = 1;
  Platform platform;
  Processes processes;
  /// One for each process.
  std::vector<CardState> card_states;
  FLEET_MEMBERS(name, side, definition, min_effect, timer, timer_version, platform, processes, card_states);
};

}  // namespace fleet
