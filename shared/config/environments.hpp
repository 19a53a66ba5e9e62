#pragma once

#include "shared/config/config.hpp"
#include "shared/config/reader.hpp"

namespace fleet {

/// [environments], which may be null.
void read_environments(const Node* node, Config& config);

/// The subject once for each environment that `list` names, or if that is null, in the default one.
std::vector<Subject> vary_environments(const Node* list, const Subject& subject, const Config& config);

Strings as_secret_names(const Node& list);
/// Throws InputError unless a variable of that name can hold a secret.
void require_secret_name(const std::string& name);

}  // namespace fleet
