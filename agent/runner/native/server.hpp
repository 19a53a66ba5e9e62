#pragma once

#include "agent/runner/messages.hpp"

namespace fleet {

/// A runner for one native kernel. It answers the agent as the Python runner does, until the agent leaves or a request
/// faults, and returns its exit code.
int serve_kernel(const message::Start& start, int control_fd, int arena_fd);

}  // namespace fleet
