#include "agent/cell/shard.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "agent/cell/attempt.hpp"
#include "agent/link/status.hpp"
#include "agent/suite/attempt.hpp"
#include "shared/config/expectations.hpp"
#include "shared/daemon/logging.hpp"

namespace fleet {
namespace {

template <typename T>
const T& find_named(const std::vector<T>& items, const std::string& name, std::string T::* member) {
  const auto found = std::ranges::find(items, name, member);
  if (found == items.end()) throw std::runtime_error("the shard names '" + name + "', which the agent does not have");
  return *found;
}

Occasion occasion_of(const Outcome& outcome) {
  const CellResult& result = outcome.result;
  const auto has_died = [](const TestResult& test) {
    return test.status == TestStatus::timed_out ||
           (has_failed(test) && test.message.find("was killed by") != std::string::npos);
  };
  if (outcome.machine_fault || result.status == CellStatus::timed_out) return Occasion::crash;
  if (!is_failure(result.status) && result.status != CellStatus::error) return Occasion::passed_cell;
  return outcome.interruption || std::ranges::any_of(result.tests, has_died) ? Occasion::crash : Occasion::failed_cell;
}

class ShardRun {
 public:
  ShardRun(const Shard& shard, Machine& machine, Reporter& reporter, std::stop_token stop)
      : shard_(shard), machine_(machine), reporter_(reporter), stop_(std::move(stop)) {}

  void run() {
    if (DeviceHealth* device = health()) check_before_work(*device);
    for (const CellAssignment& cell : shard_.cells) {
      if (stop_.stop_requested()) throw Stopped();
      const std::string reason = shard_.seconds > 0 ? reason_to_hand_back(&cell == shard_.cells.data()) : "";
      if (reason.empty()) {
        run(cell);
      } else {
        reporter_.send({.token = shard_.token, .attempt = cell.attempt, .handed_back = reason});
      }
    }
    reporter_.hurry();
  }

 private:
  DeviceHealth* health() const {
    return machine_.health.contains(shard_.device) ? &machine_.health.at(shard_.device) : nullptr;
  }

  /// Damage that is found while a cell runs is held against that cell, so what was there before must be found now.
  void check_before_work(DeviceHealth& device) {
    // One that is given work in spite of evidence has been released.
    const Occasion occasion = device.is_suspect() ? Occasion::crash : Occasion::passed_cell;
    device.check(occasion, stop_, [&](const std::string& evidence) {
      if (const auto ailment = note(evidence)) reporter_.send(*ailment);
    });
    if (device.is_suspect() && distrust_.empty()) distrust_ = "the device cannot be trusted";
  }

  std::optional<Ailment> note(const std::string& evidence) {
    if (evidence.empty()) return std::nullopt;
    distrust_ = "the device cannot be trusted: " + evidence;
    return Ailment{shard_.device, evidence};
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
    reporter_.send({shard_.token, cell.attempt});
    if (cell.was_lost) reporter_.await_delivery(stop_);
    CellLog log([&](std::int64_t offset, std::string text) {
      reporter_.send({shard_.token, cell.attempt, std::nullopt, offset, std::move(text)});
    });
    Outcome outcome = attempt(cell, log);
    log.finish();
    if (!running_since_) running_since_ = start;

    const Occasion occasion = occasion_of(outcome);
    if (is_spoilt_by_disk(outcome, start))
      outcome = {{CellStatus::error, "the agent's disk was full: " + outcome.result.reason}, true};
    if (DeviceHealth* device = health()) {
      device->check(occasion, stop_, [&](const std::string& evidence) { report(cell, outcome, note(evidence)); });
    } else {
      report(cell, outcome, std::nullopt);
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
    reporter_.send({.token = shard_.token,
                    .attempt = cell.attempt,
                    .result = std::move(outcome.result),
                    .machine_fault = outcome.machine_fault,
                    .recordings = std::move(outcome.recordings),
                    .most_parts = outcome.most_parts},
                   ailment);
  }

  void announce_running(const CellAssignment& cell) {
    if (!running_since_) running_since_ = Clock::now();
    reporter_.send({shard_.token, cell.attempt, ShardPhase::running});
  }

  void count(const Outcome& outcome) const {
    Metrics& metrics = agent_metrics();
    if (outcome.machine_fault) return metrics.add("fleet_agent_machine_faults_total", 1, {{"device", shard_.device}});
    if (outcome.most_parts > 0) return;
    metrics.add("fleet_agent_cells_total", 1, {{"status", name_of(outcome.result.status)}});
    metrics.add("fleet_agent_cell_duration_seconds", outcome.result.seconds, {{"device", shard_.device}});
  }

  Outcome attempt(const CellAssignment& cell, CellLog& log) {
    try {
      const Device& device = find_named(machine_.host.profile().devices, shard_.device, &Device::id);
      OpSpec op = as_run_by(find_named(shard_.ops, cell.op, &OpSpec::name), arch_of(device).vendor);
      Job job{shard_, op, cell.dtype, device, nullptr, machine_.runners, machine_.shares.at(device.id), log, stop_};
      const KeepArtifact keep = [&](const std::string& name, const std::string& content) {
        reporter_.upload(shard_.token, cell.attempt, name, content, stop_);
      };
      if (op.suite) return attempt_suite(job, machine_, cell.part, keep, [&] { announce_running(cell); });
      job.earlier_failures = cell.earlier_failures;
      job.is_compared = shard_.base.has_value();
      if (!shard_.settings.only_case.empty()) {
        job.only_case = parse_case(op, shard_.settings.only_case);
        job.purpose = Purpose::reproduction;
      }
      if (const auto failure = acquire_workspace(job, cell))
        return Attempt(job, machine_, {}).after_failed_build(*failure);
      if (const std::string fault = add_gpucheck_overrides(op.checks); !fault.empty())
        return {{CellStatus::error, fault}};
      return Attempt(job, machine_, keep).run();
    } catch (const Stopped&) {
      throw;
    } catch (const std::exception& error) {
      return {{CellStatus::error, abridged(error.what(), 1000)}, true};
    }
  }

  /// From the nearest pyproject.toml, at or above the config. Returns why that cannot be read, if so.
  std::string add_gpucheck_overrides(Checks& checks) const {
    if (checks.preset != TolerancePreset::gpucheck) return {};
    for (fs::path folder = shard_.settings.directory;; folder = folder.parent_path()) {
      const fs::path file = (folder / "pyproject.toml").lexically_normal();
      const std::optional<std::string> text = read_file_within(workspace_->root, file);
      try {
        if (text) checks.preset_overrides = read_gpucheck_overrides(*text, file);
      } catch (const InputError& error) {
        return error.what();
      }
      if (text || folder.empty()) return {};
    }
  }

  /// Returns why the build failed, if it did.
  std::optional<CellResult> acquire_workspace(Job& job, const CellAssignment& cell) {
    const bool was_building = !workspace_ && !shard_.settings.build_command.empty();
    try {
      job.workspace = workspace_ = machine_.workspaces.acquire(shard_, job.device, job.op.environment, job.log, stop_);
    } catch (const BuildFailure& failure) {
      return failure.as_result();
    }
    if (was_building) announce_running(cell);
    return std::nullopt;
  }

  const Shard& shard_;
  Machine& machine_;
  Reporter& reporter_;
  std::stop_token stop_;
  /// Held from cell to cell, so that it is checked once.
  std::shared_ptr<const Workspace> workspace_;
  /// From the end of the build, if there is one.
  std::optional<Clock::time_point> running_since_;
  /// Why its device is to run no more of it; empty if it may.
  std::string distrust_;
};

}  // namespace

Machine::Machine(Host& own_host, const Endpoint& coordinator)
    : host(own_host),
      janitor(own_host),
      workspaces(own_host, coordinator, [this](const fs::path& root) { runners.end_idle_runners(root); }),
      runners(own_host) {
  for (const Device& device : host.profile().devices) {
    DeviceShare& share = shares.try_emplace(device.id, device.slots).first->second;
    health.try_emplace(device.id, device, host, share.presence);
  }
}

void run_shard(const Shard& shard, Machine& machine, Reporter& reporter, const std::stop_token& stop) {
  const LogContext context({shard.run});
  try {
    ShardRun(shard, machine, reporter, stop).run();
  } catch (const Stopped&) {
    spdlog::info("a shard on {} was stopped", shard.device);
  }
}

}  // namespace fleet
