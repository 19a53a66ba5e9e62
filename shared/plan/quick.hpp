#pragma once

#include <map>

#include "shared/config/config.hpp"
#include "shared/protocol/runs.hpp"

namespace fleet {

/// By dtype, the ops that would have been tested in it if the selection were not quick. Throws as make_plan() does.
std::map<std::string, Strings> find_dtypes_left_out(const Config& config, Selection selection);

}  // namespace fleet
