#include <cmath>
#include <numbers>

#include "shared/base/random.hpp"
#include "shared/cases/benchmarks.hpp"
#include "shared/perf/bisection.hpp"
#include "shared/perf/decision.hpp"
#include "shared/perf/history.hpp"
#include "shared/perf/kernel_times.hpp"
#include "shared/perf/roofline.hpp"
#include "shared/perf/scaling.hpp"
#include "shared/stats/series.hpp"
#include "tests/unit/support.hpp"

namespace fleet {
namespace {

double normal(Random& random) {
  const double radius = std::sqrt(-2 * std::log(1 - random.uniform()));
  return radius * std::cos(2 * std::numbers::pi * random.uniform());
}

std::pair<SpeedVerdict, std::size_t> decide(double ratio, double spread, Random& random,
                                            Steadiness steadiness = Steadiness::unknown) {
  std::vector<RoundTimes> rounds;
  for (;;) {
    rounds.push_back({100 * std::exp(spread * normal(random)), 100 * ratio * std::exp(spread * normal(random))});
    if (const auto decision = decide_sequentially(rounds, steadiness, {})) return {decision->verdict, rounds.size()};
  }
}

TEST(Decision, StopsEarlyWhenClearAndSpendsMoreWhenNot) {
  Random random(1, "");
  EXPECT_EQ(decide(1, 0.001, random), std::pair(SpeedVerdict::same, kFewestProcesses));
  EXPECT_EQ(decide(2, 0.001, random), std::pair(SpeedVerdict::slower, kFewestProcesses));
  EXPECT_EQ(decide(0.5, 0, random), std::pair(SpeedVerdict::faster, kFewestProcesses));
  EXPECT_EQ(decide(1.01, 0, random).first, SpeedVerdict::same);
  const auto [verdict, processes] = decide(1.1, 0.04, random);
  EXPECT_EQ(verdict, SpeedVerdict::slower);
  EXPECT_GT(processes, 5U);
}

/// Among so many comparisons of an unchanged op.
int count_alarms(int trials, double spread, Steadiness steadiness) {
  Random random(2, "");
  int alarms = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const SpeedVerdict verdict = decide(1, spread, random, steadiness).first;
    alarms += verdict == SpeedVerdict::slower || verdict == SpeedVerdict::faster ? 1 : 0;
  }
  return alarms;
}

TEST(Decision, RepeatedLooksAtNoisyProcessesKeepTheErrorRate) {
  constexpr int kTrials = 100'000;
  for (const double spread : {0.02, 0.05, 0.3})
    EXPECT_LE(count_alarms(kTrials, spread, Steadiness::unknown), kTrials * 0.0005) << spread;
}

TEST(Decision, PairsCancelADriftThatBothSidesShare) {
  const std::vector<RoundTimes> rounds{{100, 105}, {104, 109.3}, {97, 101.8}};
  EXPECT_EQ(decide_sequentially(rounds, Steadiness::paired, {}).value_or(Decision{}).verdict, SpeedVerdict::slower);
  EXPECT_FALSE(decide_sequentially(rounds, Steadiness::unknown, {}));
}

TEST(Decision, RoundsThatAgreeProveNothingWhereTheirTurnsDoNot) {
  Values head;
  for (const double time : {100, 112, 100, 112, 112, 100, 100, 112}) head.insert(head.end(), 8, time);
  const RoundTimes round = sum_up_round(Values(64, 100), head, Steadiness::paired);
  EXPECT_DOUBLE_EQ(round.head, 106);
  EXPECT_FALSE(decide_sequentially(std::vector(3, round), Steadiness::paired, {}));
}

TEST(Decision, SlowCallsThatTheTrimLeavesOutStillCount) {
  Values head(40, 3);
  for (std::size_t i = 0; i < head.size(); i += 12) head[i] = 30;
  for (const Steadiness steadiness : {Steadiness::unknown, Steadiness::paired}) {
    const std::vector rounds(3, sum_up_round(Values(40, 3), head, steadiness));
    EXPECT_EQ(decide_sequentially(rounds, steadiness, {}).value_or(Decision{}).verdict, SpeedVerdict::slower);
  }
}

TEST(Decision, ATunerIsTheSameOnlyAfterSixProcesses) {
  Random random(1, "");
  EXPECT_EQ(decide(1, 0.001, random, Steadiness::self_tuning), std::pair(SpeedVerdict::same, std::size_t{6}));
  EXPECT_EQ(decide(2, 0.001, random, Steadiness::self_tuning), std::pair(SpeedVerdict::slower, kFewestProcesses));
}

TEST(Decision, PairedLooksKeepTheErrorRateHoweverProcessesDiffer) {
  constexpr int kTrials = 40'000;
  for (const double spread : {0.003, 0.02, 0.05})
    EXPECT_LE(count_alarms(kTrials, spread, Steadiness::paired), kTrials * 0.0005) << spread;
}

TEST(KernelTimes, ASlowdownIsLaidToTheKernelsThatChanged) {
  const KernelTime idle{"idle", 1, 50};
  const std::vector<KernelTime> base{idle, {"sum", 1, 10, {64, 1, 1}, {128}, {32, 0}}, {"old", 1, 3}};
  const std::vector<KernelTime> head{idle, {"sum", 2, 30, {64, 2, 1}, {128}, {96, 8}}, {"memset", 1, 1}};
  BenchmarkResult result{.verdict = SpeedVerdict::slower,
                         .kernels = pair_kernels({base, base, base}, {head, head, {idle, {"rare", 1, 900}}})};
  Strings blamed;
  for (const KernelPair& each : kernels_to_blame(result)) blamed.push_back(name_of(each) + ": " + each.change);
  EXPECT_EQ(blamed, (Strings{"sum: 1 \u2192 2 launches, grid 64 \u2192 64x2, 32 \u2192 96 registers, now spills",
                             "old: gone", "memset: new"}));
  result.verdict = SpeedVerdict::same;
  EXPECT_THAT(kernels_to_blame(result), IsEmpty());
}

Processes one_sample_each(const Values& times) {
  Processes processes;
  for (const double time : times) processes.push_back({time});
  return processes;
}

TEST(Decision, MoreProcessesNeverProveLessOfAHugeChangeAndAnOutlierHidesNone) {
  const auto verdict = [](const Values& base, const Values& head) {
    return decide_once(one_sample_each(base), one_sample_each(head), {}).verdict;
  };
  EXPECT_EQ(verdict({100, 101}, {150, 153}), SpeedVerdict::slower);
  EXPECT_EQ(verdict({200, 206, 197}, {100, 100.2, 99.9}), SpeedVerdict::faster);
  EXPECT_EQ(verdict({100, 140}, {190, 150}), SpeedVerdict::inconclusive);
  const Values steady{100, 100.1, 99.9, 100, 100.2};
  EXPECT_EQ(verdict(steady, {110, 110.1, 109.9, 110, 400}), SpeedVerdict::slower);
  EXPECT_EQ(verdict(steady, {100, 100.1, 99.9, 100, 400}), SpeedVerdict::inconclusive);
}

Values noisy_series(std::size_t size, Random& random, const std::function<double(std::size_t)>& level) {
  Values series;
  for (std::size_t i = 0; i < size; ++i) series.push_back(level(i) + (0.007 * normal(random)));
  return series;
}

TEST(Series, NoiseAndOneSpikeShowNothing) {
  Random random(3, "");
  int findings = 0;
  for (int trial = 0; trial < 500; ++trial) {
    const Values series = noisy_series(60, random, [](std::size_t i) { return i == 30 ? 0.3 : 0; });
    const auto steps = find_steps(series, 0.02);
    findings += !steps.empty() || find_drift(series, steps, 0.02) ? 1 : 0;
  }
  EXPECT_LE(findings, 2);
}

TEST(Series, FindsAChangeAndItsRevert) {
  Random random(4, "");
  const Values series = noisy_series(60, random, [](std::size_t i) { return i >= 20 && i < 28 ? 0.05 : 0; });
  const auto steps = find_steps(series, 0.02);
  ASSERT_EQ(steps.size(), 2U);
  EXPECT_EQ(std::pair(steps[0].at, steps[1].at), (std::pair<std::size_t, std::size_t>(20, 28)));
  EXPECT_NEAR(steps[1].size, -0.05, 0.015);
  EXPECT_EQ(find_drift(series, steps, 0.02), std::nullopt);
}

TEST(Series, TellsAStepFromTheCreepAroundIt) {
  Random random(5, "");
  const Values series =
      noisy_series(80, random, [](std::size_t i) { return (0.001 * static_cast<double>(i)) + (i >= 50 ? 0.1 : 0); });
  const auto steps = find_steps(series, 0.02);
  ASSERT_EQ(steps.size(), 1U);
  EXPECT_EQ(steps[0].at, 50U);
  EXPECT_NEAR(find_drift(series, steps, 0.02).value_or(0), 0.08, 0.015);
}

/// In how many of 200 noisy series exactly the steps at `expected` are found, give or take `slack`.
int count_found(double noise, const std::function<double(std::size_t)>& level, const std::vector<std::size_t>& expected,
                std::size_t slack = 0) {
  Random random(6, "");
  int found = 0;
  for (int trial = 0; trial < 200; ++trial) {
    Values series;
    for (std::size_t i = 0; i < 50; ++i) series.push_back(level(i) + (noise * normal(random)));
    const auto is_near = [&](const Step& step, std::size_t at) {
      return step.at + slack >= at && step.at <= at + slack;
    };
    found += std::ranges::equal(find_steps(series, 0.02), expected, is_near) ? 1 : 0;
  }
  return found;
}

TEST(Series, ASpikeNeitherHidesAStepNorMovesIt) {
  for (const std::size_t spike : {0, 20, 23, 26, 30, 49})
    EXPECT_GE(count_found(0.005, [&](std::size_t i) { return (i >= 25 ? 0.1 : 0) + (i == spike ? 0.3 : 0); }, {25}),
              196)
        << spike;
}

TEST(Series, NoiseDoesNotTurnStepsAndCreepIntoEachOther) {
  EXPECT_GE(count_found(0.02, [](std::size_t i) { return i >= 25 ? 0.05 : 0; }, {25}, 3), 150);
  for (const double slope : {0.001, 0.003, 0.01}) {
    EXPECT_GE(count_found(0.01, [&](std::size_t i) { return slope * static_cast<double>(i); }, {}), 192) << slope;
    EXPECT_GE(count_found(0.005, [&](std::size_t i) { return slope * std::max(0.0, static_cast<double>(i) - 25); }, {}),
              180)
        << slope;
  }
}

TEST(History, MachinesWithTwoDriversTakeTurnsAndANewCardIsPointedOut) {
  std::vector<Observation> seen;
  seen.reserve(40);
  for (int i = 0; i < 40; ++i) {
    const bool is_new_card = i % 2 == 1 && i > 20;
    seen.push_back({std::to_string(i),
                    i,
                    (i % 2 == 0 ? 100.0 : 130.0) * (is_new_card ? 1.04 : 1),
                    "",
                    {.uuid = is_new_card ? "new" : "old", .driver = i % 2 == 0 ? "570" : "580"}});
  }
  const std::vector<Segment> segments = analyse_history(seen, 0.02);
  ASSERT_EQ(segments.size(), 2U);
  EXPECT_THAT(segments[0].changes, IsEmpty());
  ASSERT_EQ(segments[1].changes.size(), 1U);
  EXPECT_EQ(segments[1].changes[0].commit, "21");
  EXPECT_TRUE(segments[1].changes[0].card_changed);
}

/// Each commit is timed under the driver that `driver_at` names, of which "B" takes a fifth longer.
std::vector<Segment> history_of(int commits, const std::function<const char*(int)>& driver_at, int slowed_from,
                                double slowdown, std::uint64_t seed = 7) {
  Random random(seed, "");
  std::vector<Observation> seen;
  for (int i = 0; i < commits; ++i) {
    const std::string driver = driver_at(i);
    const double time = (driver == "B" ? 120 : 100) * (i >= slowed_from ? slowdown : 1);
    seen.push_back({std::to_string(i), i, time * std::exp(0.005 * normal(random)), "", {.driver = driver}});
  }
  return analyse_history(seen, 0.02);
}

/// Each as "previous..commit".
Strings changes_in(const std::vector<Segment>& segments) {
  Strings changes;
  for (const Segment& segment : segments) {
    for (const ChangePoint& change : segment.changes) changes.push_back(change.previous_commit + ".." + change.commit);
  }
  return changes;
}

const char* upgraded_and_rolled_back(int commit) {
  return commit >= 12 && commit < 18 ? "B" : "A";
}

TEST(History, ADriverThatComesAndGoesMakesThreeSegmentsInTheOrderOfTime) {
  const auto segments = history_of(30, upgraded_and_rolled_back, 30, 1);
  ASSERT_EQ(segments.size(), 3U);
  EXPECT_EQ(segments[1].differences, Strings{"driver A -> B"});
  EXPECT_EQ(segments[2].differences, Strings{"driver B -> A"});
  EXPECT_EQ(segments[2].points.front().place, 18U);
  EXPECT_NEAR(latest_time(segments), 100, 2);
  EXPECT_THAT(changes_in(segments), IsEmpty());
}

TEST(History, AChangeUnderAPassingDriverIsPlacedOrGivenAsARange) {
  EXPECT_EQ(changes_in(history_of(30, upgraded_and_rolled_back, 14, 1.15)), Strings{"13..14"});
  for (const int commit : {12, 13, 17, 18}) {
    const auto segments = history_of(30, upgraded_and_rolled_back, commit, 1.15);
    ASSERT_EQ(changes_in(segments), Strings{"11..18"}) << commit;
    EXPECT_EQ(segments[2].changes[0].suspects, 7U);
  }
}

TEST(History, DriversThatTakeTurnsShowOneSlowdownOnce) {
  int right = 0;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    Random machines(seed, "machines");
    const auto segments = history_of(40, [&](int) { return machines.uniform() < 0.5 ? "A" : "B"; }, 20, 1.1, seed);
    right += segments.size() == 2 && changes_in(segments) == Strings{"19..20"} ? 1 : 0;
  }
  EXPECT_GE(right, 97);
}

TEST(History, TwoCommitsShowAPlainStepAndOneDoesNot) {
  const auto upgraded = [](int commit) { return commit >= 12 ? "B" : "A"; };
  EXPECT_EQ(changes_in(history_of(30, upgraded, 14, 1.25)), Strings{"13..14"});
  EXPECT_EQ(changes_in(history_of(30, upgraded, 28, 1.3)), Strings{"27..28"});
  EXPECT_THAT(changes_in(history_of(30, upgraded, 29, 1.3)), IsEmpty());
}

TEST(History, AnotherTimerIsAnotherSetup) {
  const auto segments = analyse_history({{.commit = "1", .median = 9, .timer = Timer::events},
                                         {.commit = "2", .median = 5, .timer = Timer::held_events},
                                         {.commit = "3", .median = 6, .timer = Timer::held_events, .timer_version = 2}},
                                        0.02);
  ASSERT_EQ(segments.size(), 3U);
  EXPECT_EQ(segments[1].differences, Strings{"timer events -> held_events"});
}

/// Of an op whose time, in seconds, is `seconds_for` its bytes, on a card that copies a terabyte a second.
Strings bounds_of(const Values& sizes, const std::function<double(double)>& seconds_for, bool knows_peak = true) {
  std::vector<BenchmarkResult> benchmarks;
  for (const double bytes : sizes) {
    benchmarks.push_back(
        {.scaling = ScalingPoint{bytes, bytes / seconds_for(bytes), knows_peak ? std::optional(1e12) : std::nullopt}});
  }
  find_bottlenecks(benchmarks);
  Strings bounds;
  for (const BenchmarkResult& each : benchmarks) {
    const std::optional<Bound> bound = each.scaling.value_or(ScalingPoint{}).bound;
    bounds.push_back(bound ? split(name_of(*bound), '_').front() : "?");
  }
  return bounds;
}

TEST(Scaling, TellsLaunchMemoryAndComputeApart) {
  const auto copy = [](double bytes) { return 3e-6 + (bytes / 7e11); };
  const auto product = [](double bytes) { return 3e-6 + (std::pow(bytes, 1.5) / 1e15); };
  EXPECT_EQ(join(bounds_of({1e9, 1e3, 1e6, 3e6}, copy)), "memory, launch, launch, memory");
  EXPECT_EQ(join(bounds_of({1e3, 1e4}, copy)), "launch, launch");
  EXPECT_EQ(join(bounds_of({1e3, 2e6}, [](double) { return 3e-6; })), "launch, launch");
  EXPECT_EQ(join(bounds_of({1e3, 1e8, 1e9}, product)), "launch, compute, compute");
  EXPECT_EQ(join(bounds_of({1e8, 1e9}, [](double bytes) { return bytes / 5e10; })), "compute, compute");
  EXPECT_EQ(join(bounds_of({1e3, 1.5e3}, copy)), "?, ?");
  EXPECT_EQ(join(bounds_of({1e3, 1e8, 1e9}, copy, false)), "launch, ?, ?");
  EXPECT_EQ(join(bounds_of({1e8, 1e9}, product, false)), "compute, compute");
}

TEST(Bisection, FindsEachOf32InFiveSteps) {
  for (std::size_t culprit = 1; culprit <= 32; ++culprit) {
    Bisection bisection(32);
    int steps = 0;
    for (; const auto commit = bisection.next(); ++steps)
      bisection.record(*commit, *commit >= culprit ? Bisection::Answer::bad : Bisection::Answer::good);
    EXPECT_EQ(std::tuple(bisection.last_good() + 1, bisection.first_bad(), steps), std::tuple(culprit, culprit, 5));
  }
}

TEST(Roofline, PlacesByTheRidge) {
  const Peaks peaks{100e12, 2e12};
  const Roofline copy = place_on_roofline(1e6, 1e6, 1, peaks);
  EXPECT_EQ(std::pair(copy.bound, copy.efficiency), std::pair(std::optional(Bound::memory), std::optional(0.5)));
  const Roofline product = place_on_roofline(1e8, 1e5, 4, peaks);
  EXPECT_EQ(std::pair(product.bound, product.efficiency),
            std::pair(std::optional(Bound::compute), std::optional(0.25)));
  EXPECT_EQ(place_on_roofline(52e6, 1e6, 1, peaks).bound, Bound::balanced);
  EXPECT_EQ(place_on_roofline(52e6, 1e6, 1, std::nullopt).bound, std::nullopt);
}

constexpr const char* kMatrix =
    "inputs = { x = ['M', 'N'], y = ['half'] }\ndims = { N = { multiple_of = 4 }, half = 'N / 2' }\n";

TEST(BenchmarkConfig, ListsExpandAndWorkIsCounted) {
  const OpSpec op = op_with(std::string(kMatrix) +
                            "benchmark = { cases = [{ M = [1, 2], N = 8 }, { N = 8, M = 2 }], dtypes = ['f16'], "
                            "flops = 'M * half', bytes = 'M * N * itemsize' }");
  const std::vector<Benchmark> benchmarks = benchmarks_of(op, DType::float16);
  ASSERT_EQ(benchmarks.size(), 2U);
  EXPECT_EQ(benchmarks[1].name, "M=2,N=8");
  EXPECT_EQ(std::pair(benchmarks[1].flops, benchmarks[1].bytes), std::pair(std::optional(8.0), std::optional(32.0)));
  EXPECT_THAT(benchmarks_of(op, DType::float32), IsEmpty());
}

TEST(BenchmarkConfig, FaultsAreRefusedWithTheirLine) {
  for (const auto& [keys, cause] : std::vector<std::pair<std::string, std::string>>{
           {"cases = []", "nothing would be timed"},
           {"cases = { M = 1 }", "must give the dim 'N'"},
           {"cases = { M = 1, N = 6 }", "multiple of 4"},
           {"cases = { M = 1, N = 4, K = 1 }", "unknown dim 'K'"},
           {"cases = { M = 1, N = 4 }, flops = 'M'", "both 'flops' and 'bytes'"},
           {"cases = { M = 1, N = 4 }, flops = 'M', bytes = 'M - 1'", "must be 1 or more"},
           {"cases = { M = 1, N = 4 }, min_effect = 2", "0.02 for 2%"}}) {
    const std::string config = std::string(kMatrix).append("benchmark = { ").append(keys).append(" }");
    EXPECT_THAT(refusal_of([&] { op_with(config); }), testing::AllOf(HasSubstr("fleet.toml:8"), HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace fleet
