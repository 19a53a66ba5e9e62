#pragma once

#include "shared/perf/timeline.hpp"

namespace fleet {

/// One run's time for one benchmark.
struct Observation {
  std::string commit;
  std::int64_t run = 0;
  double median = 0;
  std::string definition;
  Platform platform;
};

/// Takes one series, oldest commit first. Segments come in the order of their first observations, and need not follow
/// each other in time: two machines with different drivers may take turns.
std::vector<Segment> analyse_history(const std::vector<Observation>& observations, double min_effect);

}  // namespace fleet
