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
  Timer timer = Timer::host;
  int timer_version = 1;
  std::int64_t cell = 0;
  std::int64_t committed_at = 0;
};

/// Takes one series, oldest commit first.
std::vector<Segment> analyse_history(const std::vector<Observation>& observations, double min_effect);
/// That of the last commit, under the setup that timed it last.
double latest_time(const std::vector<Segment>& segments);

}  // namespace fleet
