#include "cli/report/benchmarks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "cli/report/summary.hpp"
#include "shared/perf/kernel_times.hpp"
#include "shared/perf/results.hpp"

namespace fleet {
namespace {

constexpr std::size_t kLongList = 50;

using Rows = std::vector<TableRow>;

Styled show_verdict(const BenchmarkResult& result) {
  constexpr std::array kTones{Tone::bad, Tone::good, Tone::plain, Tone::doubtful};
  const SpeedVerdict verdict = result.verdict.value_or(SpeedVerdict::inconclusive);
  return {name_outcome(result), kTones.at(static_cast<std::size_t>(verdict))};
}

std::string show_bound(Bound bound) {
  return join(split(name_of(bound), '_'), "-");
}

std::string show_scaling(const ScalingPoint& scaling) {
  const double gigabytes = scaling.bytes_per_second / 1e9;
  const std::string rate =
      gigabytes < 999.5 ? fmt::format("{:.3g} GB/s", gigabytes) : fmt::format("{:.3g} TB/s", gigabytes / 1e3);
  return scaling.bound ? rate + ", " + show_bound(*scaling.bound) : rate;
}

std::string show_roofline(const Roofline& roofline) {
  std::string rates =
      fmt::format("{:.3g} TFLOP/s, {:.3g} TB/s", roofline.flops_per_second / 1e12, roofline.bytes_per_second / 1e12);
  if (!roofline.bound || !roofline.efficiency) return rates;
  return fmt::format("{}, {:.0f}% of the roof", show_bound(*roofline.bound), 100 * *roofline.efficiency);
}

TableRow row_of_times(const BenchmarkResult& result, const TimingSummary& times) {
  std::string speedup = result.speedup ? fmt::format("{:.3g}x", *result.speedup) : "";
  if (result.speedup >= 999.5) speedup = fmt::format("{:.0f}x", result.speedup.value_or(0));
  if (result.speedup && result.reference_timer == Timer::host && result.timer != Timer::host) speedup += " (host)";
  return {result.name,
          format_time(times.median),
          format_time(times.mean),
          format_time(times.deviation),
          format_time(times.p5),
          format_time(times.p95),
          speedup,
          result.scaling ? show_scaling(*result.scaling) : "",
          result.roofline ? show_roofline(*result.roofline) : ""};
}

TableRow row_of_change(const BenchmarkResult& result) {
  const auto median = [](const std::optional<TimingSummary>& side) { return side ? format_time(side->median) : "-"; };
  TableRow row{result.name, show_verdict(result), median(result.base), median(result.head)};
  if (!result.change || !result.interval || !result.base || !result.head) return row;
  row.insert(row.end(), {format_change(*result.change), format_interval(*result.interval),
                         fmt::format("{}+{}", result.base->processes, result.head->processes),
                         fmt::format("{:.2g}", result.mann_whitney_p.value_or(1)),
                         result.cohens_d ? fmt::format("{:.2f}", *result.cohens_d) : "-"});
  return row;
}

TableRow row_of_kernel(const BenchmarkResult& result, const KernelPair& kernel) {
  return {result.name, abridged(name_of(kernel), 70), format_time(kernel.base), format_time(kernel.head),
          kernel.change};
}

/// Columns in which no row has anything are left out.
std::string format_table(const Strings& headings, Rows rows, const Painter& paint) {
  if (rows.empty()) return {};
  TableRow top;
  for (const auto& heading : headings) top.emplace_back(heading, Tone::strong);
  for (TableRow& row : rows) row.resize(top.size(), "");
  for (auto column = std::ssize(top); column-- > 0;) {
    if (std::ranges::any_of(rows, [&](const TableRow& row) { return !row.begin()[column].text.empty(); })) continue;
    top.erase(top.begin() + column);
    for (TableRow& row : rows) row.erase(row.begin() + column);
  }
  rows.insert(rows.begin(), top);
  return paint.table(rows) + '\n';
}

std::string format_remarks(const std::vector<BenchmarkResult>& benchmarks, const Painter& paint) {
  std::map<std::string, Strings> remarks;
  for (const BenchmarkResult& each : benchmarks) {
    if (!each.reason.empty()) remarks[each.reason].push_back(each.name);
    for (const auto& note : each.notes) remarks[note].push_back(each.name);
  }
  std::string text;
  for (const auto& [remark, names] : remarks) {
    const std::string who =
        names.size() > 2 ? fmt::format("{} and {} more", names.front(), names.size() - 1) : join(names, "; ");
    text += paint({fmt::format("note: {}: {}", who, remark), Tone::faint}) + '\n';
  }
  return text.empty() ? text : text + '\n';
}

}  // namespace

std::string tally(const std::vector<BenchmarkResult>& benchmarks) {
  std::map<std::string, int> counts;
  for (const BenchmarkResult& each : benchmarks) ++counts[name_outcome(each)];
  Strings parts;
  for (const auto& [verdict, count] : counts) parts.push_back(fmt::format("{} {}", count, verdict));
  return join(parts);
}

std::string format_benchmarks(const std::vector<BenchmarkResult>& benchmarks, const Painter& paint) {
  Rows times;
  Rows changes;
  Rows kernels;
  std::size_t left_out = 0;
  for (const BenchmarkResult& each : benchmarks) {
    if (benchmarks.size() > kLongList && each.verdict == SpeedVerdict::same) {
      ++left_out;
      continue;
    }
    if (each.head) times.push_back(row_of_times(each, *each.head));
    if (each.verdict) changes.push_back(row_of_change(each));
    for (const KernelPair& kernel : kernels_to_blame(each)) kernels.push_back(row_of_kernel(each, kernel));
  }
  return format_table({"benchmark", "median", "mean", "deviation", "p5", "p95", "speed-up", "throughput", "roofline"},
                      times, paint) +
         format_table({"benchmark", "verdict", "base", "head", "change", "95% interval", "processes", "Mann-Whitney p",
                       "Cohen's d"},
                      changes, paint) +
         format_table({"benchmark", "kernel", "base", "head", "what changed"}, kernels, paint) +
         (left_out > 0
              ? fmt::format("and {} that stayed the same; --json lists them\n\n", count_of(left_out, "benchmark"))
              : "") +
         format_remarks(benchmarks, paint);
}

std::vector<BenchmarkResult> benchmarks_in(const std::vector<CellReport>& cells) {
  std::vector<BenchmarkResult> benchmarks;
  for (const CellReport& cell : cells) {
    for (const BenchmarkResult& each : cell.result.benchmarks) {
      benchmarks.push_back(each);
      benchmarks.back().name = title_of(cell) + " " + each.name;
    }
  }
  return benchmarks;
}

}  // namespace fleet
