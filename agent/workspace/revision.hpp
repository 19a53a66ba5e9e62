#pragma once

#include <memory>

#include "shared/spec/op_spec.hpp"
#include "shared/spec/run_settings.hpp"

namespace fleet {

/// One side of a run, its own snapshot or its base's, as one op needs it.
struct Revision {
  std::int64_t run = 0;
  bool trusted = true;
  std::string snapshot;
  RunSettings settings;
  std::string environment;
  std::optional<EnvironmentSpec> declared_environment;
  /// Only cells that have the same share a workspace.
  std::string owner;
  /// The names of the op's. What it leaves behind may hold them, so it shares no file with jobs that have others.
  Strings own_secrets;

  // These are the run's, whichever side it is.
  std::string realm;
  Variables secrets;
  /// In an untrusted run, the base. An environment that the change leaves alone is made from that, as for trusted code.
  std::shared_ptr<const Revision> voucher;
};

inline Revision revision_of(std::int64_t run, bool trusted, std::string snapshot, RunSettings settings,
                            const OpSpec& op) {
  return {run, trusted,   std::move(snapshot), std::move(settings), op.environment, op.declared_environment,
          "",  op.secrets};
}

/// The base keeps an environment that it declares. Of the agent's it takes the head's, since the agent need have no
/// other.
inline void settle_environment_of_base(OpSpec& base, const OpSpec& head) {
  if (!base.declared_environment) base.environment = head.declared_environment ? "" : head.environment;
}

}  // namespace fleet
