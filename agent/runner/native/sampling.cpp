#include "agent/runner/native/sampling.hpp"

#include <cmath>
#include <cstring>

#include "shared/base/time.hpp"
#include "shared/tensor/convert.hpp"
#include "shared/tensor/store.hpp"

namespace fleet {
namespace {

constexpr Seconds kWarmUp{0.025};
constexpr Seconds kSampling{0.25};
constexpr std::size_t kFewestSamples = 4;
constexpr std::size_t kMostSamples = 40;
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

Values take_samples(StagedCall& call, const Tensors& low, const Tensors& high) {
  call.launch();
  call.download(low);
  call.download(high);
  TensorStore store;
  const Tensors latest = store.keep(low);
  const auto sample = [&] {
    const double microseconds = call.time_again();
    call.download(latest);
    for (std::size_t i = 0; i < latest.size(); ++i) widen(low[i], high[i], latest[i]);
    return std::max(std::round(microseconds * 1e3) / 1e3, kLeastMicroseconds);
  };
  for (const Deadline warm = after(kWarmUp); Clock::now() < warm;) sample();
  Values samples;
  for (const Deadline enough = after(kSampling);
       samples.size() < (Clock::now() < enough ? kMostSamples : kFewestSamples);)
    samples.push_back(sample());
  return samples;
}

}  // namespace fleet
