#pragma once

#include <string>

#include "shared/config/config.hpp"
#include "shared/protocol/agent.hpp"

namespace fleet {

/// Narrows a demand to one of two sides, while a card's failure is compared with other cards of its model and driver.
struct WitnessCard {
  /// The card that failed.
  std::string agent;
  std::string device;
  std::string product;
  std::string driver;
  /// That card itself, or else any of the others.
  bool is_suspect = false;
  FLEET_MEMBERS(agent, device, product, driver, is_suspect);
};

/// Everything that decides which devices may run a cell.
struct Demand {
  /// A canonical selector.
  std::string target;
  Requirements requirements;
  /// One of the agent's.
  std::string environment;
  bool trusted = true;
  /// For a native kernel: the device needs one of these.
  std::vector<Api> apis;
  std::optional<WitnessCard> witness;
  /// The name of one that the config declares, which any agent can make.
  std::string declared_environment;
  bool needs_sandbox = false;
  /// The ops that must pass first.
  Strings needs;
  /// Set with those, since it decides whose artifacts it gets.
  std::optional<DType> dtype;
  /// It is for the CPU only since no machine had enrolled, and must not stand in for a GPU that turns up.
  bool shuns_gpus = false;
  FLEET_MEMBERS(target, requirements, environment, trusted, apis, witness, declared_environment, needs_sandbox, needs,
                dtype, shuns_gpus);
};
FLEET_DECLARE_JSON(Demand);

/// The capability that computing in `dtype` takes, if any.
Capabilities capabilities_for(DType dtype);

// Each of these says what is lacking, and returns an empty string if nothing is.

/// By the arch table alone: whether any device that answers to the target could do.
std::string lacking_in_table(const Demand& demand);
/// For a device that answers to the target.
std::string lacking_in_hardware(const Demand& demand, const Device& device);
/// What a machine's owner would have to set up.
std::string lacking_in_setup(const Demand& demand, const AgentProfile& agent, const Device& device);

/// Whether two of an agent's devices can serve one cell together.
bool can_team_up(const Device& one, const Device& other);
bool answers_to(const Demand& demand, const Device& device);
bool can_run(const Demand& demand, const AgentProfile& agent, const Device& device);

}  // namespace fleet
