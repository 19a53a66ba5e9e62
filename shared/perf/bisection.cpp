#include "shared/perf/bisection.hpp"

#include <algorithm>

namespace fleet {

std::optional<std::size_t> Bisection::next() const {
  const auto longer_half = [&](std::size_t commit) { return std::max(commit - good_, bad_ - commit); };
  std::optional<std::size_t> best;
  for (std::size_t commit = good_ + 1; commit < bad_; ++commit) {
    if (!untestable_.contains(commit) && (!best || longer_half(commit) < longer_half(*best))) best = commit;
  }
  return best;
}

void Bisection::record(std::size_t commit, Answer answer) {
  if (answer == Answer::untestable) {
    untestable_.insert(commit);
  } else {
    (answer == Answer::good ? good_ : bad_) = commit;
  }
}

}  // namespace fleet
