#pragma once

#include <optional>

#include "shared/daemon/http/message.hpp"
#include "shared/daemon/http/target.hpp"

namespace fleet {

/// The dashboard's page or one of its files, if that is what is asked for. They hold no data, and so are open to all.
std::optional<Response> find_page(const RequestHead& head, const Target& target);

}  // namespace fleet
