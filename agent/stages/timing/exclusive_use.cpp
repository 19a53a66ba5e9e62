#include "agent/stages/timing/exclusive_use.hpp"

#include <fmt/core.h>

#include "shared/base/error.hpp"

namespace fleet {
namespace {

/// For this long, a card can still read as busy with our own work.
constexpr Seconds kAfterglow{2};

}  // namespace

ExclusiveUse::ExclusiveUse(const Station& at, const Host& host, Seconds patience)
    : at_(at), hold_(at, true), lock_(host.timing_lock(at.device)), patience_(patience) {
  at.runners.end_idle_runners(at.device);
  lock_.lock(at.stop);
  await_quiet();
  start_ = Clock::now();
}

bool ExclusiveUse::await_quiet() {
  const Clock::time_point start = Clock::now();
  bool was_quiet = true;
  Occupancy occupancy = read_occupancy(at_.device);
  for (; occupancy == Occupancy::busy; occupancy = read_occupancy(at_.device)) {
    if (since(start) > kAfterglow && std::exchange(was_quiet, false))
      at_.log.remark("waiting for another process to stop using the device");
    if (!was_quiet && waited_ + since(start) > patience_) {
      throw std::runtime_error(
          fmt::format("nothing could be timed: another process kept {} busy for test_timeout = {:g} s", at_.device.id,
                      patience_.count()));
    }
    if (!sleep_for(Seconds(0.02), at_.stop)) throw Stopped();
  }
  if (!was_quiet) waited_ += since(start);
  company_ = std::max(company_, occupancy);
  return was_quiet;
}

}  // namespace fleet
