#pragma once

#include "coordinator/github/scope.hpp"

namespace fleet::github {

/// Does what the words after "/fleet", or a button, ask, for someone with write access. Returns why not, or nothing.
std::optional<std::string> obey(Scope& scope, const Strings& words, const std::string& login);

}  // namespace fleet::github
