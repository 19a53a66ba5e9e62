#pragma once

#include "agent/trial/leaks.hpp"

namespace fleet {

/// Calls the op `repeats` more times on a case that it passed with `first`, and returns the fault if that gives a wrong
/// result, or other bits where the op is to be deterministic. With `time_for_leak`, it looks for a leak too.
std::optional<Judgement> check_repeats(const Checks& checks, const Tensors& first, int repeats,
                                       std::optional<Seconds> time_for_leak, const CallAgain& call,
                                       const std::function<Judgement(const Answer&)>& judge);

}  // namespace fleet
