#include "coordinator/api/route.hpp"
#include "coordinator/db/counters.hpp"
#include "coordinator/metrics/gauges.hpp"

namespace fleet {
namespace {

Response say_alive(const Call& /*call*/) {
  return {200, "ok\n", "text/plain"};
}

Response say_ready(const Call& call) {
  call.database.run("usage.ping");
  return say_alive(call);
}

Response show_metrics(const Call& call) {
  const std::string gauges = read_gauges(call.database);
  return metrics_response(gauges + counters().text());
}

}  // namespace

// Metrics hold no name of a project, a person or a machine. A token would take the database to check, and they are
// needed most when that is away.
Routes operations_routes() {
  return {{"GET", "/healthz", std::nullopt, say_alive},
          {"GET", "/readyz", std::nullopt, say_ready},
          {"GET", "/metrics", std::nullopt, show_metrics}};
}

}  // namespace fleet
