#pragma once

#include "coordinator/schedule/fleet.hpp"

namespace fleet {

/// A failure on one card, while it is compared with other cards of its model and driver. They and the card take turns.
struct Dispute {
  std::int64_t attempt = 0;
  Whereabouts where;
  CellResult failure;
  /// How often another card has passed, and the card has then failed again.
  int rounds = 0;
  bool is_suspects_turn = false;
  /// Those that have passed it.
  Strings peers;

  WitnessCard next_witness() const {
    return {where.agent, where.device, where.product, where.driver, is_suspects_turn};
  }
  FLEET_MEMBERS(attempt, where, failure, rounds, is_suspects_turn, peers);
};

/// Code that fails at random gives this many rounds on two sound cards once in 1,024 times at most.
constexpr int kRoundsToConvict = 5;

/// Whether a card could be the cause: the op ran, and was wrong, crashed or hung.
bool could_be_the_card(const CellResult& result);

enum class Ruling : std::uint8_t { goes_on, shared, did_not_recur, no_answer, card_is_at_fault };

/// Takes in the result of the turn that was due, which ran `where`.
Ruling advance(Dispute& dispute, const CellResult& result, const Whereabouts& where);

/// Whether a card's failures that did not recur are too many to be chance. It has `own` of `all` among the `cards` of
/// its model, and did a `share` of their work.
bool are_too_many_strikes(int own, int all, double share, std::size_t cards);

}  // namespace fleet
