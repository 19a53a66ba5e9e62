#pragma once

#include <functional>

#include "agent/trial/callee.hpp"
#include "shared/judge/judge.hpp"

namespace fleet {

/// Told whether to weigh the process's memory afterwards.
using CallAgain = std::function<Answer(bool)>;

/// Calls the op `repeats` more times on a case that it passed with `first`, and returns the fault if that gives a wrong
/// result, other bits where the op is to be deterministic, or with `weighs`, a process that holds more memory after
/// every call.
std::optional<Judgement> check_repeats(const Checks& checks, const Tensors& first, int repeats, bool weighs,
                                       const CallAgain& call, const std::function<Judgement(const Answer&)>& judge);

}  // namespace fleet
