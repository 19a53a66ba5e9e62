#pragma once

#include "shared/config/config.hpp"
#include "shared/config/reader.hpp"

namespace fleet {

/// Reads [[ops]], [[kernels]] and [[suites]] into `config`. Each starts as a copy of `defaults`.
void read_subjects(const Table& root, const OpSpec& defaults, Config& config);

/// Records that a key was understood but has no effect.
void note_not_applied(const Node* node, const std::string& why, Config& config);

}  // namespace fleet
