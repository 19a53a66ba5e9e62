#pragma once

#include "shared/base/text.hpp"

namespace fleet {

/// `*`, `?` and `[a-z]` stay within one part of a path, and a part that is `**` stands for any number of parts.
bool matches_glob(std::string_view pattern, std::string_view path);
bool matches_any_glob(const Strings& patterns, std::string_view path);

}  // namespace fleet
