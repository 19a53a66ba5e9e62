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
  return std::ranges::any_of(patterns, [&](const std::string& pattern) { return matches_glob(pattern, path); });
}

}  // namespace fleet
