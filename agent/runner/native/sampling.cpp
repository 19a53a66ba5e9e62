#include "agent/runner/native/sampling.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "shared/base/time.hpp"
#include "shared/tensor/convert.hpp"

namespace fleet {
namespace {

constexpr Seconds kWarmUp{0.025};
/// No device's clock resolves less.
constexpr double kLeastMicroseconds = 0.001;

/// A NaN that comes and goes ends up in `high` alone, so it is wrong in one of the two.
void widen(const TensorView& low, const TensorView& high, const TensorView& latest) {
  if (std::memcmp(low.data, latest.data, latest.bytes()) == 0 &&
      std::memcmp(high.data, latest.data, latest.bytes()) == 0)
    return;
  const std::size_t bytes = traits(latest.dtype).bytes;
  for (std::size_t i = 0, at = 0, size = latest.size(); i < size; ++i, at += bytes) {
    const auto take = [&](const TensorView& bound) { std::memcpy(bound.data + at, latest.data + at, bytes); };
    if (std::memcmp(low.data + at, latest.data + at, bytes) == 0 &&
        std::memcmp(high.data + at, latest.data + at, bytes) == 0)
      continue;
    const long double value = element_at(latest, i);
    if (const long double least = element_at(low, i); value < least || std::isnan(least)) take(low);
    if (value > element_at(high, i) || std::isnan(value)) take(high);
  }
}

}  // namespace

KernelSampling::KernelSampling(StagedCall& call, Tensors low, Tensors high, bool keeps_last)
    : call_(call), low_(std::move(low)), high_(std::move(high)), keeps_last_(keeps_last) {
  call.launch();
  call.download(low_);
  call.download(high_);
  latest_ = store_.keep(low_);
  for (const Deadline warm = after(kWarmUp); Clock::now() < warm;) sample();
}

Values KernelSampling::take_turn(const message::TakeTurn& turn) {
  call_.move_tensors();
  const Deadline enough = after(Seconds(turn.seconds));
  Values samples{sample()};
  // It paid for the change of process and stream, which is nothing to a long launch.
  if (Clock::now() < enough) samples.clear();
  while (samples.size() < (Clock::now() < enough ? turn.most : turn.fewest)) samples.push_back(sample());
  samples_.insert(samples_.end(), samples.begin(), samples.end());
  return samples;
}

double KernelSampling::sample() {
  const double microseconds = call_.time_again();
  call_.download(latest_);
  for (std::size_t i = 0; i < latest_.size(); ++i) {
    if (!keeps_last_) {
      widen(low_[i], high_[i], latest_[i]);
      continue;
    }
    for (const Tensors* bound : {&low_, &high_}) std::copy_n(latest_[i].data, latest_[i].bytes(), (*bound)[i].data);
  }
  return std::max(std::round(microseconds * 1e3) / 1e3, kLeastMicroseconds);
}

}  // namespace fleet
