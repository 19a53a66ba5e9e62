#pragma once

#include "shared/base/environment.hpp"
#include "shared/base/text.hpp"

namespace fleet {

/// The functions that `root` can reach, itself first, given each one's code by its symbol. Code that holds
/// `indirect_call` can reach every one of `callable`.
Strings find_reachable(const Variables& code, const std::string& root, const Strings& callable,
                       std::string_view indirect_call);

/// Code without the names of functions and variables, in which a pattern could be found by accident.
std::string without_symbols(std::string_view text, const Variables& code);

}  // namespace fleet
