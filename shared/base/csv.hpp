#pragma once

#include "shared/base/text.hpp"

namespace fleet {

/// The rows that hold anything. Throws InputError for a quote that is out of place.
std::vector<Strings> parse_csv(std::string_view text);

}  // namespace fleet
