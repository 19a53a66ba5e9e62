#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "coordinator/db/database.hpp"

// An event goes out with its transaction's commit, to every coordinator, and only means "look again".

namespace fleet {

/// Some agent may have a shard to take or to drop.
constexpr const char* kWorkTopic = "work";
inline std::string run_topic(std::int64_t run) {
  return "run:" + std::to_string(run);
}

void announce(Transaction& transaction, const std::string& topic);
/// Calls `receive` with each topic until stopped, reconnecting as needed. Events can be missed, so poll as well.
void listen_for_events(const std::string& url, const std::function<void(const std::string&)>& receive,
                       const std::stop_token& stop);

}  // namespace fleet
