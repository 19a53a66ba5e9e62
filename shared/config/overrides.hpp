#pragma once

#include <string>

#include "shared/config/document.hpp"

namespace fleet {

/// Applies one `--set key=value`. The key is dotted, and picks an entry of a list of tables by its name or index:
/// `ops.softmax.tolerances.float16`, `ops[0].seed`. The value is TOML, or else plain text.
void apply_override(Node& root, const std::string& assignment);

}  // namespace fleet
