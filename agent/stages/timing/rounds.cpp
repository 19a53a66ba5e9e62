#include "agent/stages/timing/rounds.hpp"

#include <algorithm>
#include <list>

#include "agent/devices/nvml.hpp"
#include "agent/trial/blame.hpp"

namespace fleet {
namespace {

constexpr const char* kEscape =
    "the op works on a stream that the timer does not see; that stream must wait for the current one, and the current "
    "one for it";

/// Memory ran out while both sides were on the device, which is the fault of neither.
struct Crowded : std::exception {};

struct Sample {
  Timing timing;
  CardState card;
};

/// What one process has timed.
using SamplesOfRound = std::map<const Measurement*, Sample>;

void add_process(Recording& recording, Sample sample) {
  recording.timer = recording.processes.empty() ? sample.timing.timer : std::max(recording.timer, sample.timing.timer);
  recording.platform.versions.merge(sample.timing.versions);
  recording.processes.push_back(std::move(sample.timing.samples));
  recording.card_states.push_back(std::move(sample.card));
}

/// One side's process for one round.
class Turn {
 public:
  Turn(const Cell& cell, const Code* base, std::vector<Measurement*> wanted, bool has_company)
      : cell_(cell),
        casting_(base != nullptr ? Casting::of_stand_in(*base) : Casting{}),
        wanted_(std::move(wanted)),
        has_company_(has_company),
        op_(cell, casting_, Role::op, frameworks_to_run(cell.op).front(), true) {
    op_.retire();
  }

  bool is_base() const { return casting_.stand_in != nullptr; }

  void begin_rehearsal() {
    try {
      op_.begin_rehearsal(wanted_.front()->timed.inputs());
    } catch (const RunnerFault& fault) {
      for (Measurement* each : std::exchange(wanted_, {})) reject(*each, outcome_of(fault));  // It did not load.
    }
  }

  void await_rehearsal() {
    try {
      if (!wanted_.empty()) op_.await_rehearsal();
    } catch (const RunnerFault& fault) {
      reject(*std::exchange(wanted_, {}).front(), outcome_of(fault));
    }
  }

  void dismiss() { op_.dismiss(); }

  SamplesOfRound time_all() {
    SamplesOfRound samples;
    for (Measurement* each : wanted_) {
      try {
        if (auto sample = each->done ? std::nullopt : time(*each)) samples.emplace(each, std::move(*sample));
      } catch (const RunnerFault& fault) {
        reject(*each, outcome_of(fault));
        break;
      }
    }
    return samples;
  }

 private:
  std::optional<Sample> time(Measurement& measurement) {
    TimedCase& timed = measurement.timed;
    op_.set_budget(cell_.timeout());
    Sample sample{op_.time(timed.inputs()), read_card_state(cell_.at.device)};
    if (const auto fault = timed.find_fault(sample.timing.bounds)) {
      reject(measurement, {{.status = fault->status,
                            .reason = "in a timed call, " + describe(*fault),
                            .failure = Failure{.mismatch = fault->mismatch},
                            .findings = fault->findings}});
      return std::nullopt;
    }
    const bool probes = timed.decoys() != nullptr && measurement.head.processes.empty();
    if (!sample.timing.escaped && !(probes && timed.find_fault(op_.probe_streams(timed.inputs(), *timed.decoys()))))
      return sample;

    if (is_base()) {
      reject(measurement, {{.reason = kEscape}});
    } else {
      measurement.result = {
          .name = measurement.result.name, .reason = kEscape, .min_effect = measurement.result.min_effect};
      measurement.head.processes.clear();
      measurement.base.processes.clear();
      measurement.done = true;
    }
    return std::nullopt;
  }

  Outcome outcome_of(const RunnerFault& fault) const {
    if (has_company_ && fault.kind() == RunnerFault::Kind::out_of_memory) throw Crowded();
    return outcome_of_fault(cell_, fault, is_base() ? Culprit::stand_in : Culprit::op);
  }

  /// A fault of the base is not this change's doing, so it only ends the comparison.
  void reject(Measurement& measurement, Outcome outcome) const {
    if (is_base() && !outcome.machine_fault) {
      if (!measurement.done) measurement.give_up_on_base(BaseState::broken, "at the base, " + outcome.result.reason);
      return;
    }
    for (Finding& finding : outcome.result.findings) finding.case_id = measurement.timed.benchmark().which.id();
    if (outcome.result.failure) {
      outcome.result.failure->case_id = measurement.timed.benchmark().which.id();
      outcome.result.failure->inputs = measurement.timed.inputs().describe();
    }
    throw BenchmarkFault(measurement.timed.benchmark(), std::move(outcome));
  }

  const Cell& cell_;
  Casting casting_;
  std::vector<Measurement*> wanted_;
  bool has_company_;
  Callee op_;
};

/// The base's code, or null for the head.
using Entrant = std::pair<const Code*, std::vector<Measurement*>>;

struct Round {
  SamplesOfRound of_head;
  SamplesOfRound of_base;

  /// Their processes are gone when it returns.
  void time_together(const Cell& cell, std::span<const Entrant> entrants) {
    std::list<Turn> turns;
    for (const auto& [code, wanted] : entrants) turns.emplace_back(cell, code, wanted, entrants.size() > 1);
    // They start together and end together, since neither may do so while the other is timed.
    for (Turn& turn : turns) turn.begin_rehearsal();
    for (Turn& turn : turns) turn.await_rehearsal();
    for (Turn& turn : turns) (turn.is_base() ? of_base : of_head) = turn.time_all();
    for (Turn& turn : turns) turn.dismiss();
  }
};

/// Sets `apart`, for this round and the rest, if the two sides do not fit on the device at once.
Round run_round(const Cell& cell, const Code* base, const std::vector<Measurement*>& open, bool base_first,
                bool& apart) {
  std::vector<Measurement*> compared = open;
  std::erase_if(compared, [](const Measurement* each) { return !each->is_compared(); });
  std::vector<Entrant> entrants{{nullptr, open}};
  if (!compared.empty()) entrants.emplace(base_first ? entrants.begin() : entrants.end(), base, compared);
  Round round;
  try {
    if (!apart) round.time_together(cell, entrants);
  } catch (const Crowded&) {
    cell.at.log.remark("memory ran out; from here on, base and head are on the device one at a time");
    apart = true;
  }
  for (std::size_t i = 0; apart && i < entrants.size(); ++i) round.time_together(cell, {&entrants[i], 1});
  return round;
}

}  // namespace

void time_in_rounds(const Cell& cell, const Code* base, std::span<Measurement> measurements, ExclusiveUse& device) {
  const RunSettings& settings = cell.settings;
  bool apart = false;
  for (std::int64_t round = cell.at.run;; ++round) {
    std::vector<Measurement*> open;
    for (Measurement& each : measurements) {
      if (!each.done) open.push_back(&each);
    }
    if (open.empty()) return;

    auto [of_head, of_base] = run_round(cell, base, open, round % 2 == 0, apart);
    if (!device.await_quiet()) continue;
    for (Measurement* each : open) {
      if (each->done || (each->is_compared() && !of_base.contains(each))) continue;
      add_process(each->head, std::move(of_head.at(each)));
      if (each->is_compared()) add_process(each->base, std::move(of_base.at(each)));
      each->decide(settings.benchmark_count, settings.test_timeout, device);
    }
  }
}

}  // namespace fleet
