#pragma once

#include "coordinator/github/outbox.hpp"

namespace fleet::github {

/// A check run or a comment, as GitHub is known to hold it.
struct HeldObject {
  std::string key;
  std::int64_t id = 0;
  std::int64_t annotations = 0;
};

/// Makes one write. With `in_doubt`, an earlier try may have landed, and nothing that it made is made again.
std::optional<HeldObject> make_write(const Context& context, const Repository& repository, const Write& write,
                                     bool in_doubt);

}  // namespace fleet::github
