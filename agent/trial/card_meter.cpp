#include "agent/trial/card_meter.hpp"

#include "agent/devices/counters.hpp"

namespace fleet {
namespace {

constexpr Seconds kBetweenSamples{0.1};

}  // namespace

CardMeter::CardMeter(const Device& device) : device_(device) {
  if (device.is_gpu()) sampler_ = std::jthread([this](const std::stop_token& stop) { sample_until(stop); });
}

CardMeter::Reading CardMeter::advance(int arrivals) {
  const std::scoped_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  const Seconds share = holders_ > 0 ? Seconds(now - last_) / holders_ : Seconds(0);
  reading_.held += share;
  if (load_) reading_.busy = reading_.busy.value_or(Seconds(0)) + *load_ * share;
  last_ = now;
  holders_ += arrivals;
  is_held_.notify_all();
  return reading_;
}

void CardMeter::sample_until(const std::stop_token& stop) {
  do {
    const std::optional<double> load = read_load(device_);
    advance(0);
    std::unique_lock lock(mutex_);
    load_ = load;
    is_held_.wait(lock, stop, [this] { return holders_ > 0; });
  } while (sleep_for(kBetweenSamples, stop));
}

}  // namespace fleet
