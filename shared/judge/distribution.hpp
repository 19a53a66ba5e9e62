#pragma once

#include "shared/judge/samples.hpp"

namespace fleet {

/// How often each side is called on a case whose outputs have so many elements.
std::size_t count_turns(std::size_t elements, bool is_hostile);

/// Whether the op's calls could have been the reference's. It bets, call by call, on telling the two apart: by single
/// elements, by all of them together, and by how they depend on each other. See kFalseAlarmRate.
Judgement judge_distribution(const std::vector<Samples>& outputs);

}  // namespace fleet
