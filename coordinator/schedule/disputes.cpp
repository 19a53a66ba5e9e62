#include "coordinator/schedule/disputes.hpp"

#include <cmath>

#include "shared/base/json.hpp"

namespace fleet {

bool could_be_the_card(const CellResult& result) {
  return is_failure(result.status) && !result.regressed && result.cases > 0;
}

Ruling advance(Dispute& dispute, const CellResult& result, const Whereabouts& where) {
  const bool was_right = is_pass(result.status) || result.regressed;
  if (!was_right && !is_failure(result.status)) return Ruling::no_answer;
  if (std::exchange(dispute.is_suspects_turn, !dispute.is_suspects_turn)) {
    if (was_right) return Ruling::did_not_recur;
    return ++dispute.rounds < kRoundsToConvict ? Ruling::goes_on : Ruling::card_is_at_fault;
  }
  if (!was_right) return Ruling::shared;
  append_unique(dispute.peers, where.agent + " " + where.device);
  return Ruling::goes_on;
}

bool are_too_many_strikes(int own, int all, double share, std::size_t cards) {
  constexpr double kChance = 1e-3;
  if (own < 3 || share <= 0 || share >= 1) return false;
  // The binomial tail, term by term from its far end.
  double tail = 0;
  double log_term = all * std::log(share);
  for (int hits = all; hits >= own; --hits) {
    tail += std::exp(log_term);
    log_term += std::log(hits * (1 - share) / ((all - hits + 1) * share));
  }
  return tail * static_cast<double>(cards) < kChance;
}

}  // namespace fleet
