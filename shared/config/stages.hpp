#pragma once

#include "shared/config/config.hpp"
#include "shared/config/reader.hpp"

namespace fleet {

/// Those of any subject that say where and when it runs.
Strings stage_keys();
/// All but `environment`. It leaves `needs` as they are written.
void read_stage_keys(const Table& table, Subject& subject);
/// Turns what each subject needs into names. Throws InputError for an unknown one, or a circle.
void resolve_needs(std::vector<Subject>& subjects);

/// What a pattern may match: its name, and the same without its option or its environment.
Strings aliases_of(const Subject& subject);

}  // namespace fleet
