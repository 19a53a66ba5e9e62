#pragma once

#include "agent/system/masker.hpp"
#include "agent/system/settings.hpp"
#include "agent/trial/outcome.hpp"

namespace fleet {

/// Those that the shard's ops name, as far as they are set. An untrusted shard has none.
Variables gather_secrets(const Shard& shard, const AgentSettings& settings);
/// Why the op cannot run; empty if it has all that it names.
std::string find_missing_secret(const OpSpec& op, const Variables& secrets, const AgentSettings& settings);

/// Of the secrets, and of variables whose names say that they are credentials.
Masker make_masker(const Shard& shard, const Variables& secrets, const AgentSettings& settings);
/// In all the text that is reported.
void mask_outcome(const Masker& masker, Outcome& outcome);

}  // namespace fleet
