#pragma once

#include "coordinator/github/context.hpp"

namespace fleet::github {

struct Handling {
  /// For the log.
  std::string outcome;
  /// The event speaks of a commit that is unknown here, which may only be because something else is behind.
  bool look_again = false;
  /// Another delivery that is stored must be handled first.
  bool waits = false;
};

/// What an event calls for. It asks GitHub nothing more, so it can be done in the transaction that settles the
/// delivery.
using Reaction = std::function<Handling(Transaction&)>;

/// Asks GitHub what must be known to act on an event of a repository that is served. The arguments must outlive the
/// result.
Reaction prepare_reaction(const Context& context, const Rules& rules, const Event& event, bool is_last_look);

}  // namespace fleet::github
