#pragma once

#include <string>

#include "shared/base/fd.hpp"

namespace fleet {

/// Listens on "HOST:PORT", "[IPV6]:PORT", or on loopback for a port alone. Port 0 picks a free one.
Fd listen_on(const std::string& address);
/// "http://127.0.0.1:7420"
std::string url_of(const Fd& listener);

}  // namespace fleet
