#include "shared/perf/roofline.hpp"

#include <algorithm>

namespace fleet {

Roofline place_on_roofline(double flops, double bytes, double microseconds, const std::optional<Peaks>& peaks) {
  // As in gpucheck, whose users know the term.
  constexpr double kBalancedWithin = 0.1;
  Roofline place{flops / bytes, flops / microseconds * 1e6, bytes / microseconds * 1e6};
  if (!peaks) return place;
  const double ridge = peaks->flops_per_second / peaks->bytes_per_second;
  place.bound = Bound::balanced;
  if (place.intensity < ridge * (1 - kBalancedWithin)) place.bound = Bound::memory;
  if (place.intensity > ridge * (1 + kBalancedWithin)) place.bound = Bound::compute;
  place.efficiency =
      std::max(place.flops_per_second / peaks->flops_per_second, place.bytes_per_second / peaks->bytes_per_second);
  place.peak_flops_per_second = peaks->flops_per_second;
  place.peak_bytes_per_second = peaks->bytes_per_second;
  return place;
}

}  // namespace fleet
