#pragma once

#include "shared/perf/benchmark.hpp"

namespace fleet {

/// The best that a device does in one dtype.
struct Peaks {
  double flops_per_second = 0;
  double bytes_per_second = 0;
};

/// `bytes` and `microseconds` are positive.
Roofline place_on_roofline(double flops, double bytes, double microseconds, const std::optional<Peaks>& peaks);

}  // namespace fleet
