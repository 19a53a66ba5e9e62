#include "shared/base/glob.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace fleet {

bool matches_glob(std::string_view pattern, std::string_view path) {
  const Strings parts = split(path, '/');
  // Whether the pattern so far matches the first i parts.
  std::vector<bool> reached(parts.size() + 1);
  reached[0] = true;
  for (const auto& piece : split(pattern, '/')) {
    std::vector<bool> next(reached.size());
    for (std::size_t i = 0; i < next.size(); ++i) {
      next[i] = piece == "**" ? reached[i] || (i > 0 && next[i - 1])
                              : i > 0 && reached[i - 1] && fnmatch(piece.c_str(), parts[i - 1].c_str(), 0) == 0;
    }
    reached = std::move(next);
  }
  return reached.back();
}

bool matches_any_glob(const Strings& patterns, std::string_view path) {
  const auto negates = [](std::string_view pattern) { return pattern.starts_with('!'); };
  bool matches = !patterns.empty() && std::ranges::all_of(patterns, negates);
  for (const std::string_view pattern : patterns) {
    if (matches_glob(pattern.substr(negates(pattern) ? 1 : 0), path)) matches = !negates(pattern);
  }
  return matches;
}

std::pair<std::string, std::string> split_negation(const std::string& pattern) {
  const std::size_t length = pattern.starts_with('!') ? 1 : 0;
  return {pattern.substr(0, length), pattern.substr(length)};
}

}  // namespace fleet
