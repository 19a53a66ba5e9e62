#include "coordinator/db/events.hpp"

#include "shared/base/time.hpp"

namespace fleet {

void announce(Transaction& transaction, const std::string& topic) {
  transaction.run("events.announce", {topic});
}

void listen_for_events(const std::string& url, const std::function<void(const std::string&)>& receive,
                       const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    try {
      Connection connection(url);
      connection.listen("gpufleet", receive);
      while (!stop.stop_requested()) connection.await_notifications(100);
    } catch (const DatabaseError&) {
      sleep_for(Seconds(0.5), stop);  // The sweeper reports the outage.
    }
  }
}

}  // namespace fleet
