#include "agent/work/shard.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <list>

#include "agent/stages/stages.hpp"
#include "agent/trial/presence.hpp"
#include "agent/work/counters.hpp"
#include "agent/work/secrets.hpp"
#include "agent/workspace/compiled.hpp"
#include "shared/base/json.hpp"
#include "shared/base/names.hpp"
#include "shared/daemon/logging.hpp"
#include "shared/judge/likeness.hpp"

namespace fleet {
namespace {

constexpr Seconds kLongestSilence{60};

template <typename T>
const T& find_named(const std::vector<T>& items, const std::string& name, std::string T::* member) {
  const auto found = std::ranges::find(items, name, member);
  if (found == items.end()) throw std::runtime_error("the shard names '" + name + "', which the agent does not have");
  return *found;
}

Occasion occasion_of(const Outcome& outcome) {
  const CellResult& result = outcome.result;
  const auto has_died = [](const Finding& finding) {
    return finding.kind == FindingKind::timeout || finding.kind == FindingKind::crash;
  };
  if (outcome.machine_fault || result.status == CellStatus::timed_out) return Occasion::crash;
  if (!is_failure(result.status) && result.status != CellStatus::error) return Occasion::passed_cell;
  return outcome.interruption || std::ranges::any_of(result.findings, has_died) ? Occasion::crash
                                                                                : Occasion::failed_cell;
}

class ShardRun {
 public:
  ShardRun(const Shard& shard, Machine& machine, Reports& reports, std::stop_token stop)
      : shard_(shard), machine_(machine), reports_(reports), stop_(std::move(stop)) {}

  void run() {
    for (const auto& id : shard_.companions) check_before_work(id);
    check_before_work(shard_.device);
    for (const CellAssignment& cell : shard_.cells) {
      if (stop_.stop_requested()) throw Stopped();
      const std::string reason = reason_to_hand_back(&cell == shard_.cells.data());
      if (reason.empty()) {
        run(cell);
      } else {
        send({.token = shard_.token, .attempt = cell.attempt, .handed_back = reason});
      }
    }
    reports_.hurry();
  }

 private:
  DeviceHealth* health(const std::string& id) const {
    return machine_.health.contains(id) ? &machine_.health.at(id) : nullptr;
  }

  /// Damage that is found while a cell runs is held against that cell, so what was there before must be found now.
  void check_before_work(const std::string& id) {
    if (health(id) == nullptr) return;
    DeviceHealth& device = *health(id);
    // One that is given work in spite of evidence has been released.
    const Occasion occasion = device.is_suspect() ? Occasion::crash : Occasion::passed_cell;
    device.check(occasion, stop_, [&](const std::string& evidence) {
      if (const auto ailment = note(id, evidence)) reports_.send(*ailment);
    });
    if (device.is_suspect() && distrust_.empty()) distrust_ = "the device cannot be trusted";
  }

  std::optional<Ailment> note(const std::string& device, const std::string& evidence) {
    if (evidence.empty()) return std::nullopt;
    distrust_ = "the device cannot be trusted: " + evidence;
    return Ailment{device, evidence};
  }

  std::string reason_to_hand_back(bool is_first) const {
    if (!distrust_.empty()) return distrust_;
    if (!is_first && running_since_ && since(*running_since_).count() > shard_.seconds)
      return fmt::format("its shard has had its {:g} s", shard_.seconds);
    return machine_.host.disk().was_full_since(Clock::now()) ? "the agent's disk is full" : "";
  }

  void run(const CellAssignment& cell) {
    const LogContext context({shard_.run, cell.attempt});
    const Clock::time_point start = Clock::now();
    send({shard_.token, cell.attempt});
    if (cell.was_lost) reports_.await_delivery(stop_);
    JobLog log([&](std::int64_t offset,
                   std::string text) { send({shard_.token, cell.attempt, std::nullopt, offset, std::move(text)}); },
               masker_);
    Outcome outcome = attempt(cell, log);
    companions_held_.clear();
    log.finish();
    mask_outcome(masker_, outcome);
    if (!running_since_) running_since_ = start;

    const Occasion occasion = occasion_of(outcome);
    if (is_spoilt_by_disk(outcome, start))
      outcome = {{CellStatus::error, "the agent's disk was full: " + outcome.result.reason}, true};
    std::optional<Ailment> of_companion;
    for (const auto& id : shard_.companions) {
      if (health(id) != nullptr && !of_companion)
        health(id)->check(occasion, stop_, [&](const std::string& evidence) { of_companion = note(id, evidence); });
    }
    if (DeviceHealth* device = of_companion ? nullptr : health(shard_.device)) {
      device->check(occasion, stop_,
                    [&](const std::string& evidence) { report(cell, outcome, note(shard_.device, evidence)); });
    } else {
      report(cell, outcome, of_companion);
    }
  }

  bool is_spoilt_by_disk(const Outcome& outcome, Clock::time_point start) const {
    const CellResult& result = outcome.result;
    if (outcome.machine_fault || (!is_failure(result.status) && result.status != CellStatus::error)) return false;
    return machine_.host.disk().explains(
        result.tests.empty() ? result.reason + result.failure.value_or(Failure{}).trace : "", start);
  }

  void report(const CellAssignment& cell, Outcome& outcome, const std::optional<Ailment>& ailment) {
    if (ailment) outcome = {{CellStatus::error, distrust_}, true};
    spdlog::log(outcome.machine_fault ? spdlog::level::warn : spdlog::level::info, "{} {} on {}: {} {}", cell.op,
                name_of(cell.dtype), shard_.device, name_of(outcome.result.status), printable(outcome.result.reason));
    count(outcome);
    outcome.result.findings = representative(outcome.result.findings);
    reports_.send({.token = shard_.token,
                   .attempt = cell.attempt,
                   .result = std::move(outcome.result),
                   .machine_fault = outcome.machine_fault,
                   .recordings = std::move(outcome.recordings),
                   .most_parts = outcome.most_parts,
                   .footprint = std::move(outcome.footprint),
                   .recipes = std::move(outcome.recipes)},
                  ailment);
  }

  void announce_running(const CellAssignment& cell) {
    if (!running_since_) running_since_ = Clock::now();
    if (!std::exchange(has_announced_, true)) send({shard_.token, cell.attempt, ShardPhase::running});
    // Others may have begun on them while its environment was being made.
    for (const auto& id : companions_held_.empty() ? shard_.companions : Strings{})
      companions_held_.emplace_back(machine_.shares.at(id).presence, true, stop_);
  }

  void announce_building(const CellAssignment& cell) {
    has_announced_ = false;
    companions_held_.clear();
    send({shard_.token, cell.attempt, ShardPhase::building});
  }

  ApiClient& api() {
    if (!api_) api_.emplace(machine_.coordinator, CallOptions{.stop = stop_, .silence = kLongestSilence});
    return *api_;
  }

  Workshop make_workshop(const CellAssignment& cell, const OpSpec& op, const Station& at) {
    return {
        .host = machine_.host,
        .check_out =
            [&](const Revision& revision) {
              auto workspace = machine_.check_out(with_rights(revision, op), at);
              if (revision.snapshot == shard_.snapshot) workspace_ = workspace;
              return workspace;
            },
        .keep =
            [&](const std::string& name, const std::string& content) {
              reports_.upload(shard_.token, cell.attempt, storable(masker_.mask(name)), masker_.mask(content), stop_);
            },
        .announce_running = [&] { announce_running(cell); },
        .masker = masker_,
        .announce_building = [&] { announce_building(cell); },
        .announce_failure =
            [&, has_told = false](const std::string& test) mutable {
              if (std::exchange(has_told, true)) return;
              send(
                  {.token = shard_.token, .attempt = cell.attempt, .first_failure = abridged(masker_.mask(test), 300)});
            },
        .ask = [&](const std::string& route,
                   const Json& body) { return api().post(fmt::format("/agent/runs/{}{}", shard_.run, route), body); }};
  }

  /// What has had a secret in reach stays on this machine.
  void hand_on(const OpSpec& op, const Station& at, Outcome& outcome) {
    if (!shard_.trusted || !op.secrets.empty()) outcome.recipes.clear();
    if (outcome.footprint && !masker_.is_empty()) {
      if (const std::string text = dump_json(outcome.footprint); masker_.mask(text) != text) outcome.footprint.reset();
    }
    const bool has_built = !shard_.settings.build_command.empty() && !std::exchange(has_given_build_, true);
    const bool may_have_compiled = has_built || op.is<SuiteSpec>() || at.ledger->usage.compiling_seconds > 0;
    if (!shard_.trusted || !workspace_ || !may_have_compiled) return;
    // A local run's agent has nobody to share with.
    const bool shares = op.secrets.empty() && !machine_.host.settings().has_own_secrets;
    give_compiled(*workspace_->scope, {api(), shard_.run, at.device.arch, at.log}, shares);
  }

  void count(const Outcome& outcome) const {
    Metrics& metrics = agent_metrics();
    if (outcome.machine_fault) return metrics.add("fleet_agent_machine_faults_total", 1, {{"device", shard_.device}});
    if (outcome.most_parts > 0) return;
    metrics.add("fleet_agent_cells_total", 1, {{"status", name_of(outcome.result.status)}});
    metrics.add("fleet_agent_cell_duration_seconds", outcome.result.seconds, {{"device", shard_.device}});
  }

  Revision with_rights(Revision revision, const OpSpec& op) const {
    revision.realm = shard_.settings.facts.realm;
    revision.settings.facts.archs = shard_.settings.facts.archs;
    revision.secrets = secrets_;
    if (shard_.trusted || !shard_.base) return revision;
    for (const OpSpec& old : shard_.base->ops) {
      if (old.name == op.name && old.declared_environment)
        revision.voucher = std::make_shared<Revision>(
            revision_of(shard_.run, true, shard_.base->snapshot, shard_.base->settings, old));
    }
    return revision;
  }

  Outcome attempt(const CellAssignment& cell, JobLog& log) {
    try {
      const Device& device = find_named(machine_.host.profile().devices, shard_.device, &Device::id);
      const OpSpec& op = find_named(shard_.ops, cell.op, &OpSpec::name);
      const std::string missing = find_missing_secret(op, secrets_, machine_.host.settings());
      if (!missing.empty()) return {{CellStatus::error, missing}};
      Station at{shard_.run, device, machine_.runners, machine_.shares.at(device.id), log, stop_};
      for (const auto& id : shard_.companions)
        at.companions.push_back(&find_named(machine_.host.profile().devices, id, &Device::id));
      for (const auto& name : op.secrets) at.secrets[name] = secrets_.at(name);
      Outcome outcome = run_stages(shard_, cell, op, at, make_workshop(cell, op, at));
      if (device.is_gpu()) outcome.result.gpu_seconds = split_gpu_seconds(*at.ledger, 1 + at.companions.size());
      hand_on(op, at, outcome);
      return outcome;
    } catch (const Stopped&) {
      throw;
    } catch (const std::exception& error) {
      return {{CellStatus::error, abridged(error.what(), 1000)}, true};
    }
  }

  void send(AttemptReport report) { reports_.send(std::move(report), std::nullopt); }

  const Shard& shard_;
  Machine& machine_;
  Reports& reports_;
  std::stop_token stop_;
  Variables secrets_ = gather_secrets(shard_, machine_.host.settings());
  Masker masker_ = make_masker(shard_, secrets_, machine_.host.settings());
  /// For the cell in hand.
  std::list<SlotGate::Hold> companions_held_;
  /// Held from cell to cell, so that it is checked once.
  std::shared_ptr<const Workspace> workspace_;
  /// From the end of the build, if there is one.
  std::optional<Clock::time_point> running_since_;
  bool has_announced_ = false;
  bool has_given_build_ = false;
  std::optional<ApiClient> api_;
  /// Why its device is to run no more of it; empty if it may.
  std::string distrust_;
};

}  // namespace

Machine::Machine(Host& own_host, Runners& own_runners, Endpoint own_coordinator, CheckOut own_check_out)
    : host(own_host),
      runners(own_runners),
      coordinator(std::move(own_coordinator)),
      check_out(std::move(own_check_out)) {
  for (const Device& device : host.profile().devices) {
    DeviceShare& share = shares.try_emplace(device.id, device).first->second;
    health.try_emplace(device.id, device, host, share.presence);
  }
}

void run_shard(const Shard& shard, Machine& machine, Reports& reports, const std::stop_token& stop) {
  const LogContext context({shard.run});
  try {
    ShardRun(shard, machine, reports, stop).run();
  } catch (const Stopped&) {
    spdlog::info("a shard on {} was stopped", shard.device);
  }
}

}  // namespace fleet
