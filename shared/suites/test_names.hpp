#pragma once

#include "shared/base/text.hpp"

// In the globs of tests only `*` and `?` are special, since names are full of brackets.

namespace fleet {

/// For each pattern, it and the globs of what lies under it: a folder's files, a file's tests, a test's parameters.
Strings widen_test_globs(const Strings& patterns);

bool matches_any_test_glob(const Strings& globs, const std::string& text);

}  // namespace fleet
