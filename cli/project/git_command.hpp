#pragma once

#include "shared/base/process.hpp"

namespace fleet {

Captured git(const fs::path& directory, const Strings& arguments, const Variables& more = {});
/// Throws InputError with what git said, if it fails.
std::string git_output(const fs::path& directory, const Strings& arguments, const Variables& more = {});

}  // namespace fleet
