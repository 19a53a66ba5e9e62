#pragma once

#include "agent/trial/leaks.hpp"

namespace fleet {

/// For a case whose repeats are also to show a leak.
struct Weighing {
  /// Nothing where memory cannot be weighed.
  std::optional<std::int64_t> after_first_case;
  Seconds timeout{0};
};

/// Calls the op `repeats` more times on a case that it passed with `first`, and returns the fault if that gives a wrong
/// result, other bits where the op is to be deterministic, or a leak.
std::optional<Judgement> check_repeats(const Checks& checks, const Tensors& first, int repeats, Weighing weighing,
                                       const CallAgain& call, const std::function<Judgement(const Answer&)>& judge);

}  // namespace fleet
