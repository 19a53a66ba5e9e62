#pragma once

#include "coordinator/schedule/fleet.hpp"
#include "shared/base/members.hpp"

namespace fleet {

/// What went down while a cell ran.
FLEET_ENUM(Harm, none, agent, device);

/// An attempt that ended without an answer.
struct Fault {
  std::string agent;
  std::string device;
  Harm harm = Harm::none;
  /// Nothing but its op was running on what went down.
  bool was_alone = false;

  Site site() const { return {agent, device}; }
  FLEET_MEMBERS(agent, device, harm, was_alone);
};
using Faults = std::vector<Fault>;

int count_harms(const Faults& faults);
/// A cell that has met so many is tried with an agent to itself.
constexpr int kHarmsBeforeSolitude = 2;

/// Whether a cell that met these should be tried `here`: on another machine if there is one, else on another device,
/// else anywhere.
bool should_try(const Site& here, const Faults& faults, const std::vector<Candidate>& candidates);

/// A cell's faults, the latest last, and the devices that went down under its op and under its run.
struct FaultRecord {
  Faults own;
  Faults of_op;
  Faults of_run;
};

enum class Fate : std::uint8_t {
  retry,
  /// The machines are to blame.
  error,
  /// Its op is the cause of the harm.
  blame,
  /// Its run has met the end of every device, and none is left to show which op is the cause.
  suspicion,
};

Fate decide_fate(const FaultRecord& record, const std::vector<Candidate>& candidates);

}  // namespace fleet
