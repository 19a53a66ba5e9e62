// Replays recorded timings of unchanged kernels through the product's decision code, and prints its error rates.
//
//   zcat tests/replay/h100.csv.gz | build/bin/replay_timings [UNCHANGED COMPARISONS]

#include <fmt/core.h>

#include <algorithm>
#include <iostream>
#include <map>

#include "shared/base/json.hpp"
#include "shared/base/random.hpp"
#include "shared/perf/decision.hpp"

namespace fleet {
namespace {

constexpr std::size_t kUsualComparisons = 480'000;
constexpr std::size_t kUnchangedForEachChanged = 20;

/// Each kernel's process medians.
using Kernels = std::vector<Values>;

Kernels read_recording(std::istream& input) {
  std::map<std::string, Values> medians;
  for (std::string line; std::getline(input, line);) {
    const Strings fields = split(trim(line), ',');
    if (fields.size() != 5 || fields[2] != "held") continue;
    Values samples;
    for (const auto& sample : split(fields[4], ' ')) samples.push_back(std::stod(sample));
    medians[fields[0] + " " + fields[1]].push_back(median_of(samples));
  }
  if (medians.empty()) throw InputError("the input has no row of card,kernel,held,process,samples_us");
  Kernels kernels;
  for (const auto& [name, processes] : medians) kernels.push_back(processes);
  return kernels;
}

struct Tally {
  std::map<SpeedVerdict, double> verdicts;
  double processes = 0;
  /// Those that went on to the confirmation round.
  double confirmed = 0;
  double reports_with_alarm = 0;
  Values alarms_by_kernel;
};

/// Processes are drawn with replacement, since a comparison can take more than a recording has. Returns how many.
std::pair<SpeedVerdict, std::size_t> compare(const Values& medians, double slowdown, Stakes stakes, Random& random) {
  Values base;
  Values head;
  for (;;) {
    base.push_back(medians[random.next() % medians.size()]);
    head.push_back(medians[random.next() % medians.size()] * (1 + slowdown));
    if (const auto decision = decide_sequentially(base, head, stakes)) return {decision->verdict, head.size()};
  }
}

Tally replay(const Kernels& kernels, double slowdown, std::size_t report_size, std::size_t comparisons) {
  Random random(report_size, fmt::format("{}", slowdown));
  Tally tally{.alarms_by_kernel = Values(kernels.size())};
  const double share = 1 / static_cast<double>(comparisons);
  for (std::size_t first = 0; first < comparisons; first += report_size) {
    bool any_alarm = false;
    for (std::size_t i = first; i < first + report_size; ++i) {
      const auto [verdict, processes] =
          compare(kernels[i % kernels.size()], slowdown, {.benchmarks = report_size}, random);
      tally.verdicts[verdict] += share;
      tally.processes += share * static_cast<double>(processes);
      tally.confirmed += processes > 20 ? share : 0;
      if (verdict != SpeedVerdict::slower && verdict != SpeedVerdict::faster) continue;
      any_alarm = true;
      tally.alarms_by_kernel[i % kernels.size()] += share * static_cast<double>(kernels.size());
    }
    tally.reports_with_alarm += any_alarm ? share * static_cast<double>(report_size) : 0;
  }
  return tally;
}

Json measure(const Kernels& kernels, std::size_t report_size, std::size_t comparisons) {
  Tally unchanged = replay(kernels, 0, report_size, comparisons);
  Json rates{{"report_size", report_size},
             {"false_alarms", unchanged.verdicts[SpeedVerdict::slower] + unchanged.verdicts[SpeedVerdict::faster]},
             {"false_alarms_of_worst_kernel", std::ranges::max(unchanged.alarms_by_kernel)},
             {"reports_with_alarm", unchanged.reports_with_alarm},
             {"inconclusive", unchanged.verdicts[SpeedVerdict::inconclusive]},
             {"processes", unchanged.processes},
             {"confirmation_rounds", unchanged.confirmed}};
  for (const int percent : {2, 3, 5, 10}) {
    Tally slowed = replay(kernels, percent / 100.0, report_size, comparisons / kUnchangedForEachChanged);
    rates["slowed"][std::to_string(percent)] = {{"caught", slowed.verdicts[SpeedVerdict::slower]},
                                                {"called_same", slowed.verdicts[SpeedVerdict::same]},
                                                {"processes", slowed.processes}};
  }
  return rates;
}

}  // namespace
}  // namespace fleet

int main(int argc, char** argv) {
  try {
    const std::size_t comparisons = argc > 1 ? std::stoul(argv[1]) : fleet::kUsualComparisons;
    const fleet::Kernels kernels = fleet::read_recording(std::cin);
    fleet::Json all = fleet::Json::array();
    for (const std::size_t report_size : {1, 12, 400}) all.push_back(fleet::measure(kernels, report_size, comparisons));
    std::cout << fleet::dump_json(all, 2) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
