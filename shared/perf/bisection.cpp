#include "shared/perf/bisection.hpp"

#include <algorithm>

namespace fleet {

std::optional<std::size_t> Bisection::next() const {
  const auto longer_half = [&](std::size_t commit) { return std::max(commit - fast_, slow_ - commit); };
  std::optional<std::size_t> best;
  for (std::size_t commit = fast_ + 1; commit < slow_; ++commit) {
    if (!untestable_.contains(commit) && (!best || longer_half(commit) < longer_half(*best))) best = commit;
  }
  return best;
}

void Bisection::record(std::size_t commit, Finding finding) {
  if (finding == Finding::untestable) {
    untestable_.insert(commit);
  } else {
    (finding == Finding::fast ? fast_ : slow_) = commit;
  }
}

}  // namespace fleet
