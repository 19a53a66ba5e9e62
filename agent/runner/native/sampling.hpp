#pragma once

#include "agent/runner/native/staged_call.hpp"

namespace fleet {

/// Warms up and times a call, as the Python runner does. `low` and `high` get the least and greatest value that each
/// output element took.
Values take_samples(StagedCall& call, const Tensors& low, const Tensors& high);

}  // namespace fleet
