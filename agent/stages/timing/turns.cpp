#include "agent/stages/timing/turns.hpp"

#include "shared/perf/decision.hpp"

namespace fleet {
namespace {

/// For one process.
constexpr double kSamplingSeconds = 0.25;
constexpr std::size_t kFewestSamples = 4;
constexpr std::size_t kMostSamplesOnCpu = 40;
constexpr std::size_t kMostSamplesInTurn = 8;

}  // namespace

void for_each_turn(const Device& device, std::size_t sides, const std::function<void(message::TakeTurn)>& take) {
  if (!device.is_gpu()) return take({.fewest = kFewestSamples, .most = kMostSamplesOnCpu, .seconds = kSamplingSeconds});
  const Deadline enough = after(Seconds(2 * kSamplingSeconds * static_cast<double>(sides)));
  for (std::size_t turn = 0; turn < (Clock::now() < enough ? kTurns : kFewestSamples); ++turn)
    take({.number = turn, .most = kMostSamplesInTurn, .seconds = kSamplingSeconds / kTurns});
}

}  // namespace fleet
