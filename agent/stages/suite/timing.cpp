#include "agent/stages/suite/timing.hpp"

#include <algorithm>

#include "agent/devices/nvml.hpp"
#include "agent/stages/suite/harness.hpp"
#include "agent/stages/suite/harvest.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"
#include "shared/perf/results.hpp"
#include "shared/timing_files/timing_file.hpp"

namespace fleet {
namespace {

constexpr const char* kAsReference = "--ref";

/// What one process wrote.
struct Times {
  std::vector<FiledBenchmark> benchmarks;
  std::optional<CellResult> trouble;
  CardState card;

  /// Null unless it has usable times of that name.
  const FiledBenchmark* find(const std::string& name) const {
    const auto found = std::ranges::find(benchmarks, name, &FiledBenchmark::name);
    return found != benchmarks.end() && found->fault.empty() ? &*found : nullptr;
  }
};

Strings with_words(Strings command, const Strings& more) {
  command.insert(command.end(), more.begin(), more.end());
  return command;
}

Times take_times(const BuiltSuite& built, const Strings& flags = {}) {
  const Harvest harvest(built, built.suite().timings, true);
  const CommandEnd end = built.run(built.command(with_words(built.suite().timing_command, flags)));
  // pytest's status for a selection without tests.
  if (built.suite().task && end.status && end.status->code == 5)
    return {.trouble = CellResult{CellStatus::error, "the task has no test that is marked 'performance'"}};
  if (!end.ok()) return {.trouble = trouble_of(built, end, "the timed command")};
  Times times{.card = read_card_state(built.cell().at.device)};
  try {
    harvest.read_each([&](const fs::path& file, const std::string& content) {
      for (FiledBenchmark& each :
           parse_timing_file(content, file, [&](const fs::path& other) { return built.read(other); })) {
        each.name = abridged(each.name, 1000);
        if (std::ranges::count(times.benchmarks, each.name, &FiledBenchmark::name) > 0)
          throw InputError("another file has the benchmark '" + each.name + "' too");
        times.benchmarks.push_back(std::move(each));
      }
    });
  } catch (const InputError& error) {
    times.trouble = {CellStatus::error, error.what()};
  }
  return times;
}

void add_times(Recording& recording, const FiledBenchmark& filed, const CardState& card) {
  Values& samples = recording.processes.emplace_back();
  for (const Values& more : filed.processes) samples.insert(samples.end(), more.begin(), more.end());
  recording.card_states.push_back(card);
}

std::string digest_of_timing(const SuiteSpec& suite) {
  return sha256(dump_json(Json::array({suite.timing_command, suite.variables})));
}

class SuiteTiming {
 public:
  SuiteTiming(const BuiltSuite& head, std::optional<SuiteBase> base)
      : head_(head),
        settings_(head.cell().settings),
        base_(std::move(base)),
        device_(head.cell().at, head.host(), head.cell().timeout()) {
    const BuiltSuite* other = base_ ? base_->built : nullptr;
    if (other != nullptr && other->suite().timings.empty()) {
      base_ = {nullptr, BaseState::absent, "the base does not time this suite"};
    } else if (other != nullptr && digest_of_timing(other->suite()) != digest_of_timing(head.suite())) {
      base_ = {nullptr, BaseState::changed, "the base has another command or other variables"};
    }
  }

  Outcome run() {
    Outcome outcome{{CellStatus::passed}};
    for (std::int64_t round = head_.cell().at.run; !trouble_ && (pairings_.empty() || is_any_open()); ++round)
      run_round(round % 2 == 0);
    const std::optional<TaskSpec>& task = head_.suite().task;
    if (!trouble_ && task && task->tests_reference && !settings_.benchmarks.times_only) add_speedups();
    if (trouble_) outcome.result = *trouble_;
    for (std::size_t i = 0; !trouble_ && i < pairings_.size(); ++i) {
      pairings_[i].sum_up(device_);
      pairings_[i].result.timer.reset();  // Only the suite knows how it took its times.
      pairings_[i].move_into(outcome);
    }
    settle_benchmarks(outcome.result);
    outcome.result.notes = notes_;
    outcome.result.seconds = outcome.result.timing_seconds = device_.held_for().count();
    return outcome;
  }

 private:
  bool is_any_open() const { return !std::ranges::all_of(pairings_, &Pairing::done); }

  void run_round(bool base_first) {
    const bool wants_base = pairings_.empty() || std::ranges::any_of(pairings_, [](const Pairing& each) {
                              return !each.done && each.is_compared();
                            });
    const BuiltSuite* base = base_ && wants_base ? base_->built : nullptr;
    Times of_base;
    if (base != nullptr && base_first) of_base = take_times(*base);
    const Times of_head = take_times(head_);
    trouble_ = of_head.trouble;
    if (trouble_) return;
    if (base != nullptr && !base_first) of_base = take_times(*base);
    if (!device_.await_quiet()) return;
    if (pairings_.empty()) begin(of_head, of_base);
    for (Pairing& each : pairings_) {
      if (!each.done) add_round(each, of_head, of_base);
    }
  }

  void begin(const Times& of_head, const Times& of_base) {
    const BenchmarkChoice& choice = settings_.benchmarks;
    Recording blank{.definition = digest_of_timing(head_.suite()),
                    .min_effect = head_.op().benchmark.min_effect,
                    .platform = describe_platform(head_.cell(), head_.host())};
    for (const FiledBenchmark& filed : of_head.benchmarks) {
      if (filed.is_skipped) notes_.push_back("benchmark " + filed.name + ": " + filed.fault);
      if (filed.is_skipped || (!choice.names.empty() && !contains(choice.names, filed.name))) continue;
      blank.name = filed.name;
      Pairing& pairing = pairings_.emplace_back(Pairing::begin(blank, choice));
      if (base_) pairing.result.base_state = BaseState::compared;
      if (base_ && base_->built == nullptr) pairing.give_up_on_base(base_->state, base_->obstacle);
      if (base_ && base_->built != nullptr)
        pairing.heed_base_min_effect(base_->built->op().benchmark.min_effect, choice);
    }
    Strings dropped;
    for (const FiledBenchmark& filed : of_base.benchmarks) {
      if (filed.fault.empty() && of_head.find(filed.name) == nullptr) dropped.push_back(filed.name);
    }
    if (!dropped.empty()) notes_.push_back("the base has benchmarks that this run lacks: " + some_of(dropped));
    if (pairings_.empty()) trouble_ = {CellStatus::not_tested, "the timed command timed nothing that was asked for"};
  }

  void add_round(Pairing& pairing, const Times& of_head, const Times& of_base) const {
    const std::string name = pairing.result.name;
    const FiledBenchmark* ours = of_head.find(name);
    if (ours == nullptr) {
      const auto listed = std::ranges::find(of_head.benchmarks, name, &FiledBenchmark::name);
      pairing = {.result = {.name = name,
                            .reason = listed != of_head.benchmarks.end() ? listed->fault
                                                                         : "a later run of the command lacks it"},
                 .done = true};
      return;
    }
    add_times(pairing.head, *ours, of_head.card);
    if (const FiledBenchmark* theirs = of_base.find(name); pairing.is_compared() && of_base.trouble) {
      pairing.give_up_on_base(BaseState::broken, "at the base, " + of_base.trouble->reason);
    } else if (pairing.is_compared() && theirs == nullptr) {
      pairing.give_up_on_base(BaseState::absent, "the base has no times of that name");
    } else if (pairing.is_compared()) {
      add_times(pairing.base, *theirs, of_base.card);
    }
    // The plan counted the whole suite as one benchmark.
    pairing.decide(std::max<std::size_t>(settings_.benchmark_count, 1) * pairings_.size(), head_.test_timeout(),
                   device_);
  }

  void add_speedups() {
    const CommandEnd tested = head_.run(head_.command(with_words(head_.suite().command, {kAsReference})));
    const Times times =
        tested.ok() ? take_times(head_, {kAsReference}) : Times{.trouble = trouble_of(head_, tested, "its tests")};
    if (times.trouble)
      trouble_ = {.status = CellStatus::error,
                  .reason = "with the reference, " + times.trouble->reason,
                  .failure = times.trouble->failure};
    for (Pairing& each : pairings_) {
      const FiledBenchmark* reference = times.find(each.result.name);
      if (reference != nullptr && !each.head.processes.empty())
        each.result.speedup = summarise(reference->processes).median / summarise(each.head.processes).median;
    }
  }

  const BuiltSuite& head_;
  const RunSettings& settings_;
  std::optional<SuiteBase> base_;
  ExclusiveUse device_;
  std::vector<Pairing> pairings_;
  std::optional<CellResult> trouble_;
  Strings notes_;
};

}  // namespace

Outcome time_suite(const BuiltSuite& head, const std::optional<SuiteBase>& base) {
  head.cell().at.log.remark("timing " + join(head.suite().timing_command, " "));
  return SuiteTiming(head, base).run();
}

void profile_suite(const BuiltSuite& built, const KeepArtifact& keep, CellResult& result) {
  const Cell& cell = built.cell();
  const TaskSpec task = built.suite().task.value_or(TaskSpec{});
  const auto run_under = [&](Profiler asked, const Strings& flags, const std::string& prefix) {
    const auto work = [&](const Strings& profiler) {
      const ExclusiveUse device(cell.at, built.host(), cell.timeout());
      const Harvest turn(built, built.suite().timings, true);
      return built.run(built.command(with_words(with_words(profiler, built.suite().timing_command), flags)))
          .output.text();
    };
    const auto keep_named = [&](const std::string& name, const std::string& content) { keep(prefix + name, content); };
    append_unique(result.notes, profile(cell, built.host(), asked, task.is_opencl, work, keep_named));
  };
  for (const Profiler asked : cell.settings.profilers) run_under(asked, {}, "");
  if (cell.settings.benchmarks.times_only || !cell.at.device.is_gpu()) return;
  if (task.profiler) run_under(*task.profiler, {}, "");
  if (task.reference_profiler && task.tests_reference)
    run_under(*task.reference_profiler, {kAsReference}, "reference-");
}

}  // namespace fleet
