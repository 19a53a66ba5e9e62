#include "agent/trial/presence.hpp"

#include <algorithm>

namespace fleet {

Presence::Presence(const Station& at, bool alone)
    : meter_(at.share.meter), ledger_(at.ledger), hold_(at.share.presence, alone, at.stop), first_(meter_.enter()) {}

Presence::~Presence() {
  const CardMeter::Reading last = meter_.leave();
  CardMeter::Reading& share = ledger_->share;
  ledger_->present += since(start_);
  share.held += last.held - first_.held;
  if (last.busy) share.busy = share.busy.value_or(Seconds(0)) + *last.busy - first_.busy.value_or(Seconds(0));
}

GpuSeconds split_gpu_seconds(const Ledger& ledger, std::size_t cards) {
  const auto count = static_cast<double>(cards);
  double left = count * ledger.share.held.count();
  const double scale = ledger.present.count() > 0 ? left / ledger.present.count() : 0;
  const auto take = [&](double seconds) {
    seconds = std::clamp(seconds, 0.0, left);
    left -= seconds;
    return seconds;
  };
  GpuSeconds split;
  split.start_up = take(scale * ledger.start_up.count());
  split.compiling = take(scale * ledger.usage.compiling_seconds);
  split.kernels = take(ledger.share.busy ? count * ledger.share.busy->count() : left);
  split.waiting = left;
  return split;
}

}  // namespace fleet
