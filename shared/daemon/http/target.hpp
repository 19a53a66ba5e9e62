#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "shared/base/text.hpp"

namespace fleet {

/// A request's path and query, decoded.
struct Target {
  Strings segments;
  std::map<std::string, std::string> query;
};

/// Throws InputError for a broken percent escape.
Target parse_target(std::string_view target);
/// The segments that stand where `pattern` ("/runs/{id}/logs") has braces, if the rest are equal.
std::optional<Strings> match_path(std::string_view pattern, const Strings& segments);

}  // namespace fleet
