#pragma once

#include "coordinator/github/context.hpp"

namespace fleet::github {

/// Keeps a delivery to be worked on, or without an event, only the fact that it came. False if it has come before.
bool store_delivery(Database& database, const std::string& guid, const std::optional<Event>& event);

/// What a delivery calls for, if its repository is served. Throws as parse_event() does.
std::optional<Event> read_delivery(const Settings& settings, std::string_view event, const Json& payload);

/// Handles the oldest delivery that is due. False if there is none, or another coordinator is at it.
bool handle_next_delivery(const Context& context);

}  // namespace fleet::github
