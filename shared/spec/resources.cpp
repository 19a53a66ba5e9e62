#include "shared/spec/resources.hpp"

#include <fmt/core.h>

#include "shared/base/text.hpp"

namespace fleet {

std::string describe_change(const Resources& base, const Resources& head) {
  Strings changes;
  const auto compare = [&](std::optional<std::int64_t> before, std::optional<std::int64_t> after, const char* what) {
    if (before && after && before != after) changes.push_back(fmt::format("{} \u2192 {} {}", *before, *after, what));
  };
  compare(base.registers, head.registers, "registers");
  if (base.spills && head.spills && (base.spills == 0) != (head.spills == 0)) {
    changes.emplace_back(base.spills == 0 ? "now spills" : "no longer spills");
  } else {
    compare(base.spills, head.spills, "spills");
  }
  compare(base.local_memory, head.local_memory, "bytes of local memory");
  compare(base.shared_memory, head.shared_memory, "bytes of shared memory");
  return join(changes);
}

}  // namespace fleet
