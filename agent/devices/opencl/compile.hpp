#pragma once

#include "shared/base/text.hpp"

namespace fleet {

/// `fleet-agent --compile-opencl ARCH FOLDER [SOURCE OPTIONS]`, which writes `version` to the folder, and given a
/// source, `image` and `functions.json`. Returns 1 if the source does not compile, and 127 if there is no device of the
/// arch.
int compile_opencl(const Strings& arguments);

}  // namespace fleet
