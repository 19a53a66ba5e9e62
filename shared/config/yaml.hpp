#pragma once

#include "shared/base/json_fwd.hpp"
#include "shared/config/document.hpp"

namespace fleet {

/// Throws InputError naming the file and line.
Node parse_yaml(std::string_view bytes, const std::string& file_name);
/// YAML's null is kept as an empty table, and TOML has no word for it.
bool is_null(const Node& node);
Json as_json(const Node& node);

}  // namespace fleet
