#include "shared/suites/test_names.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace fleet {

Strings widen_test_globs(const Strings& patterns) {
  Strings globs;
  for (const std::string& pattern : patterns) {
    for (const char* tail : {"", "::*", " :: *", "[*", ".*", " (*)", pattern.ends_with('/') ? "*" : "/*"})
      globs.push_back(pattern + tail);
  }
  return globs;
}

bool matches_any_test_glob(const Strings& globs, const std::string& text) {
  return std::ranges::any_of(globs, [&](const std::string& glob) {
    std::string escaped;
    for (const char c : glob) {
      if (c == '[' || c == '\\') escaped += '\\';
      escaped += c;
    }
    return fnmatch(escaped.c_str(), text.c_str(), 0) == 0;
  });
}

}  // namespace fleet
