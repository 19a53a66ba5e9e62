#include <fmt/core.h>
#include <unistd.h>

#include "cli/commands/outcome.hpp"
#include "cli/commands/preflight.hpp"
#include "cli/local/machine.hpp"
#include "shared/base/json.hpp"
#include "shared/protocol/health.hpp"

namespace fleet {
namespace {

void examine_machine(const DoctorArgs& /*args*/, const Console& /*console*/, HealthChecks& findings) {
  const MachineDescription machine = describe_this_machine();
  for (const Device& device : machine.agent.devices) {
    Strings apis;
    for (const Api api : device.apis) apis.push_back(name_of(api));
    const std::string driver = device.is_gpu() ? fmt::format(", {}, driver {}", device.arch, device.driver) : "";
    findings.push_back({"device " + device.id, Health::ok,
                        device.product + driver + (apis.empty() ? "" : "; kernels through " + join(apis))});
    for (const UnusableGpu& gpu : device.unusable_gpus) findings.push_back({"gpu", Health::problem, gpu.cause});
  }
  // With a GPU at work, another vendor's runtime is not missed.
  const bool has_gpu = std::ranges::any_of(machine.agent.devices, &Device::is_gpu);
  for (const auto& [api, absence] : machine.absences)
    findings.push_back({api, has_gpu ? Health::ok : Health::warning, absence});
  const std::string& flaw = machine.sandbox_absence.empty() ? machine.sandbox_weakness : machine.sandbox_absence;
  findings.push_back(flaw.empty() ? HealthCheck{"sandbox", Health::ok, "bubblewrap works"}
                                  : HealthCheck{"sandbox", Health::warning, flaw + "; only trusted work runs here"});
  for (const auto& [name, python] : machine.pythons) {
    if (python.error.empty() && !contains(python.packages, "numpy")) {
      findings.push_back(
          {"python " + name, Health::warning,
           fmt::format("{} {} has no numpy, so only suites run in it", python.executable, python.version)});
      continue;
    }
    findings.push_back({"python " + name, python.error.empty() ? Health::ok : Health::problem,
                        python.error.empty()
                            ? fmt::format("{} {} with {}", python.executable, python.version, join(python.packages))
                            : python.error});
  }
}

void examine_local_mode(const DoctorArgs& /*args*/, const Console& console, HealthChecks& findings) {
  Coordinator(Coordinator::Kind::local, console).api();
  findings.push_back({"local mode", Health::ok, "Postgres and the coordinator start, in " + fleet_home().string()});
}

void examine_coordinator(const DoctorArgs& args, const Console& console, HealthChecks& findings) {
  if (!is_remote(args)) return;
  Coordinator coordinator(args, console);
  const std::string version = coordinator.api().get("/version").at("version");
  const Json caller = coordinator.api().get("/whoami");
  findings.push_back({"coordinator", Health::ok,
                      fmt::format("version {}; the token is '{}', with the role {}", version,
                                  caller.at("name").get<std::string>(), caller.at("role").get<std::string>())});
  for (const HealthCheck& check : coordinator.api().get("/github/health").at("checks").get<HealthChecks>())
    findings.push_back(check);
}

void examine_config(const DoctorArgs& args, const Console& console, HealthChecks& findings) {
  if (!find_config(args.directory)) return;
  const Preflight preflight(args, console);
  const Strings notices = preflight.plan({}, {}).notices;
  findings.push_back({"config", Health::ok, preflight.project.file.path});
  for (const auto& notice : notices) findings.push_back({"config", Health::warning, notice});
}

}  // namespace

int doctor(const DoctorArgs& args, const Console& console) {
  HealthChecks findings;
  for (const auto& [name, examine] : {std::pair{"agent", &examine_machine},
                                      {"local mode", &examine_local_mode},
                                      {"coordinator", &examine_coordinator},
                                      {"config", &examine_config}}) {
    try {
      examine(args, console, findings);
    } catch (const Stopped&) {
      throw;
    } catch (const std::exception& error) {
      findings.push_back({name, Health::problem, error.what()});
    }
  }
  constexpr std::array kTones{Tone::good, Tone::doubtful, Tone::bad};
  std::vector<TableRow> rows;
  for (const HealthCheck& finding : findings) {
    rows.push_back(
        {{name_of(finding.status), kTones.at(static_cast<std::size_t>(finding.status))}, finding.name, finding.detail});
  }
  answer(console, {{"checks", findings}}, Painter::for_descriptor(STDOUT_FILENO).table(rows));
  return std::ranges::find(findings, Health::problem, &HealthCheck::status) == findings.end() ? kExitPassed
                                                                                              : kExitFailed;
}

}  // namespace fleet
