#pragma once

#include <limits>

#include "agent/runner/runner.hpp"
#include "agent/system/slot_gate.hpp"
#include "agent/trial/card_meter.hpp"
#include "shared/base/names.hpp"
#include "shared/kernels/build.hpp"
#include "shared/perf/roofline.hpp"

namespace fleet {

/// What the cells on one device share.
struct DeviceShare {
  explicit DeviceShare(const Device& device) : slots(device.slots), meter(device) {}

  /// Held while an op executes.
  SlotGate slots;
  /// Held, before any slot, for as long as a cell has runners on the device. A benchmark holds all of it.
  SlotGate presence{std::numeric_limits<int>::max()};
  /// By environment and dtype. Only who holds all of `presence` may touch them.
  std::map<std::pair<std::string, DType>, Peaks> peaks;
  CardMeter meter;
};

/// What one attempt has spent and used.
struct Ledger {
  /// For how long it was on its device, and its share of that time.
  Seconds present{0};
  CardMeter::Reading share;
  Seconds start_up{0};
  Usage usage;
  /// Of pytest.
  int begun_sessions = 0;
  /// Something failed and was tried again.
  bool is_unsteady = false;
};

/// The device on which a run's cell is tried, and where its output goes.
struct Station {
  std::int64_t run;
  const Device& device;
  Runners& runners;
  DeviceShare& share;
  JobLog& log;
  std::stop_token stop;
  /// The further devices of a cell that has several.
  std::vector<const Device*> companions;
  /// Those that its op names.
  Variables secrets;
  std::shared_ptr<Ledger> ledger = std::make_shared<Ledger>();

  /// Null on the CPU.
  const Device* gpu() const { return device.is_gpu() ? &device : nullptr; }
  Station logging_to(JobLog& other) const {
    return {run, device, runners, share, other, stop, companions, secrets, ledger};
  }
};

/// An op in one snapshot.
struct Code {
  const OpSpec& op;
  const RunSettings& settings;
  std::shared_ptr<const Workspace> workspace;
  /// Null unless the op is a native kernel.
  std::shared_ptr<const BuiltKernel> kernel;
};

/// That code, in one dtype on one device.
struct Cell : Code {
  DType dtype;
  Station at;

  Seconds timeout() const { return Seconds(settings.test_timeout); }
  const Interpreter& python() const { return workspace->environment->python; }
  /// For its Triton kernels. Null if it has none on this device.
  const ArtifactChecks* artifact_checks() const {
    const auto found = op.artifact_checks.find(name_of(arch_of(at.device).vendor));
    return found != op.artifact_checks.end() ? &found->second : nullptr;
  }
  Confinement confinement() const {
    return {workspace->scope, workspace->environment, at.gpu(), at.companions, workspace->home(), at.secrets};
  }
  Cell of(const OpSpec& other, DType in) const { return {{other, settings, workspace, kernel}, in, at}; }
};

}  // namespace fleet
