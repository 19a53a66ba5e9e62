#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "shared/base/fd.hpp"
#include "shared/base/json_fwd.hpp"

// JSON messages, one to a packet, between the agent and its Python processes.

namespace fleet {

/// Our end, then the other.
std::pair<Fd, Fd> open_channel();
/// False if the other end is gone, or has stopped reading.
bool send_message(const Fd& channel, const Json& message, const std::vector<int>& descriptors = {});
/// Nothing if the other end is gone. Throws InputError for what is not JSON.
std::optional<Json> receive_message(const Fd& channel);
bool is_readable(const Fd& channel, int milliseconds = 0);

}  // namespace fleet
