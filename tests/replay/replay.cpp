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

struct RecordedKernel {
  /// Under the timer `kernels`, processes 0 and 1 took turns, and so on. Others were timed alone.
  Steadiness steadiness = Steadiness::unknown;
  std::vector<RoundTimes> rounds;
};

using Kernels = std::vector<RecordedKernel>;

Kernels read_recording(std::istream& input) {
  std::map<std::pair<std::string, bool>, Processes> recorded;
  for (std::string line; std::getline(input, line);) {
    const Strings fields = split(trim(line), ',');
    if (fields.size() != 5 || (fields[2] != "held" && fields[2] != "kernels")) continue;
    Values& samples = recorded[{fields[0] + " " + fields[1], fields[2] == "kernels"}].emplace_back();
    for (const auto& sample : split(fields[4], ' ')) samples.push_back(std::stod(sample));
  }
  Kernels kernels;
  for (const auto& [key, processes] : recorded) {
    RecordedKernel kernel{key.second ? Steadiness::paired : Steadiness::unknown};
    for (std::size_t i = 0; i < processes.size() - (processes.size() % 2); ++i)
      kernel.rounds.push_back(sum_up_round(processes[i], processes[i ^ 1U], kernel.steadiness));
    if (!kernel.rounds.empty()) kernels.push_back(std::move(kernel));
  }
  if (kernels.empty()) throw InputError("the input has no two rows of card,kernel,timer,process,samples_us");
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
std::pair<SpeedVerdict, std::size_t> compare(const RecordedKernel& kernel, double slowdown, Stakes stakes,
                                             Random& random) {
  const auto draw = [&] { return kernel.rounds[random.next() % kernel.rounds.size()]; };
  std::vector<RoundTimes> rounds;
  for (;;) {
    RoundTimes& round = rounds.emplace_back(draw());
    const RoundTimes other = kernel.steadiness == Steadiness::paired ? round : draw();
    round.head = other.head * (1 + slowdown);
    round.whole_head = other.whole_head * (1 + slowdown);
    if (const auto decision = decide_sequentially(rounds, kernel.steadiness, stakes))
      return {decision->verdict, rounds.size()};
  }
}

Tally replay(const Kernels& kernels, double slowdown, Stakes stakes, std::size_t comparisons) {
  const std::size_t report_size = stakes.benchmarks;
  Random random(report_size, fmt::format("{}", slowdown));
  Tally tally{.alarms_by_kernel = Values(kernels.size())};
  const double share = 1 / static_cast<double>(comparisons);
  for (std::size_t first = 0; first < comparisons; first += report_size) {
    bool any_alarm = false;
    for (std::size_t i = first; i < first + report_size; ++i) {
      const auto [verdict, processes] = compare(kernels[i % kernels.size()], slowdown, stakes, random);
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

Json measure(const Kernels& kernels, Stakes stakes, const std::vector<int>& percents, std::size_t comparisons) {
  Tally unchanged = replay(kernels, 0, stakes, comparisons);
  Json rates{{"report_size", stakes.benchmarks},
             {"false_alarms", unchanged.verdicts[SpeedVerdict::slower] + unchanged.verdicts[SpeedVerdict::faster]},
             {"false_alarms_of_worst_kernel", std::ranges::max(unchanged.alarms_by_kernel)},
             {"reports_with_alarm", unchanged.reports_with_alarm},
             {"inconclusive", unchanged.verdicts[SpeedVerdict::inconclusive]},
             {"processes", unchanged.processes},
             {"confirmation_rounds", unchanged.confirmed}};
  for (const int percent : percents) {
    Tally slowed = replay(kernels, percent / 100.0, stakes, comparisons / kUnchangedForEachChanged);
    rates["slowed"][std::to_string(percent)] = {{"caught", slowed.verdicts[SpeedVerdict::slower]},
                                                {"called_same", slowed.verdicts[SpeedVerdict::same]},
                                                {"processes", slowed.processes}};
  }
  return rates;
}

/// With the rates of the kernels over 20 microseconds under a `min_effect` of 0.5%.
Json measure_report(const Kernels& kernels, std::size_t report_size, std::size_t comparisons) {
  Json rates = measure(kernels, {.benchmarks = report_size}, {2, 3, 5, 10}, comparisons);
  Kernels longer = kernels;
  std::erase_if(longer, [](const RecordedKernel& kernel) { return kernel.rounds.front().base <= 20; });
  if (!longer.empty()) rates["fine"] = measure(longer, {0.005, report_size}, {1}, comparisons);
  return rates;
}

}  // namespace
}  // namespace fleet

int main(int argc, char** argv) {
  try {
    const std::size_t comparisons = argc > 1 ? std::stoul(argv[1]) : fleet::kUsualComparisons;
    const fleet::Kernels kernels = fleet::read_recording(std::cin);
    fleet::Json all = fleet::Json::array();
    for (const std::size_t report_size : {1, 12, 400})
      all.push_back(fleet::measure_report(kernels, report_size, comparisons));
    std::cout << fleet::dump_json(all, 2) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
