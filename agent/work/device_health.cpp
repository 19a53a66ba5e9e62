#include "agent/work/device_health.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <csignal>

#include "agent/devices/discovery.hpp"
#include "agent/devices/self_test.hpp"
#include "agent/system/processes.hpp"
#include "agent/system/user_command.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

constexpr Seconds kCheckTimeout{120};

/// Outside the sandbox, since it is the agent's or its owner's, but under a keeper.
CommandEnd run_check(const Host& host, const Strings& argv, const Variables& more, const std::stop_token& stop) {
  Variables variables = more;
  variables.merge(current_variables());
  JobLog unread([](std::int64_t /*offset*/, const std::string& /*text*/) {});
  const Command command{.argv = argv, .variables = variables, .directory = "/"};
  return run_kept_command({.command = command, .owner = host.owner()}, {.patience = kCheckTimeout}, unread, stop);
}

std::string describe_end(const CommandEnd& end) {
  const std::string how =
      end.has_timed_out ? fmt::format("did not end in {:g} s", kCheckTimeout.count()) : end.describe();
  return end.output.last_line().empty() ? how : how + ": " + end.output.last_line();
}

bool ended_with(const CommandEnd& end, int code) {
  return end.status && end.status->code == code;
}

/// By the kernel for lack of memory, say, or by a service manager. That is no news of the device.
bool was_killed(const CommandEnd& end) {
  return ended_with(end, kKilledBySignal + SIGKILL) || ended_with(end, kKilledBySignal + SIGTERM);
}

}  // namespace

void DeviceHealth::check(Occasion occasion, const std::stop_token& stop,
                         const std::function<void(const std::string&)>& conclude) {
  if (occasion == Occasion::passed_cell && !is_new_) return conclude({});
  const bool has_program = device_.is_gpu() || !host_.settings().health_command.empty();
  std::optional<SlotGate::Hold> beside_no_benchmark;
  if (has_program) beside_no_benchmark.emplace(presence_, false, stop);
  const SlotGate::Hold turn(turn_, true, stop);
  if (is_new_) occasion = Occasion::crash;
  const std::string evidence = has_program ? gather_evidence(occasion, stop) : "";
  if (!evidence.empty()) spdlog::error("{} cannot be trusted: {}", device_.id, printable(evidence));
  if (!evidence.empty() || occasion == Occasion::crash) is_suspect_ = !evidence.empty();
  conclude(evidence);
  is_new_ = false;
}

std::string DeviceHealth::gather_evidence(Occasion occasion, const std::stop_token& stop) {
  const ErrorCounters counters = read_error_counters(device_);
  if (is_new_ && counters.uncorrected)
    spdlog::info("{} starts with {} uncorrected ECC errors", device_.id, *counters.uncorrected);
  std::string evidence = ledger_.enter(counters);
  const bool asks_owner = occasion >= Occasion::failed_cell && !host_.settings().health_command.empty();
  const bool tests_itself = occasion == Occasion::crash && device_.is_gpu();
  if (!evidence.empty() || (!asks_owner && !tests_itself)) return evidence;
  try {
    FileLock beside_no_other_agents_benchmark = host_.timing_lock(device_);
    beside_no_other_agents_benchmark.lock(stop);
    if (asks_owner) evidence = ask_health_command(stop);
    if (tests_itself && evidence.empty()) evidence = ask_self_test(stop);
  } catch (const Stopped&) {
    throw;
  } catch (const std::exception& error) {
    spdlog::warn("{} could not be checked: {}", device_.id, error.what());
  }
  return evidence;
}

std::string DeviceHealth::ask_health_command(const std::stop_token& stop) const {
  Strings argv = host_.settings().health_command;
  argv.push_back(device_.id);
  const Variables about{
      {"FLEET_DEVICE", device_.id}, {"FLEET_DEVICE_UUID", device_.uuid}, {"FLEET_DEVICE_PCI", device_.pci}};
  CommandEnd end = run_check(host_, argv, about, stop);
  if (was_killed(end)) end = run_check(host_, argv, about, stop);
  return end.ok() ? "" : "health_command " + describe_end(end);
}

std::string DeviceHealth::ask_self_test(const std::stop_token& stop) const {
  const auto run = [&] {
    return run_check(host_, {"/proc/self/exe", std::string(kSelfTestFlag), dump_json(device_)}, show_only(&device_),
                     stop);
  };
  const auto gave = [](const CommandEnd& end, SelfTest result) { return ended_with(end, static_cast<int>(result)); };
  CommandEnd end = run();
  // A neighbour's fault can reach into another context, so an error counts only if it comes again.
  if (!end.ok() && !end.has_timed_out && !gave(end, SelfTest::wrong_data)) end = run();
  if (end.ok()) {
    spdlog::info("{} passed its self-test", device_.id);
    return {};
  }
  if (gave(end, SelfTest::wrong_data) || gave(end, SelfTest::device_error))
    return "the self-test failed: " + end.output.last_line();
  if (!gave(end, SelfTest::could_not_tell) && !was_killed(end)) return "the self-test " + describe_end(end);
  spdlog::warn("the self-test of {} could not tell: {}", device_.id, printable(end.output.last_line()));
  return {};
}

}  // namespace fleet
