#pragma once

#include <utility>

#include "shared/base/text.hpp"

namespace fleet {

/// `*`, `?` and `[a-z]` stay within one part of a path, and a part that is `**` stands for any number of parts.
bool matches_glob(std::string_view pattern, std::string_view path);
/// The last pattern that matches decides, and one that begins with `!` says no. A list of only those starts from
/// everything.
bool matches_any_glob(const Strings& patterns, std::string_view path);
/// A pattern's leading "!", or nothing; and the rest of it.
std::pair<std::string, std::string> split_negation(const std::string& pattern);

}  // namespace fleet
