#pragma once

#include <functional>

#include "shared/cases/case.hpp"

namespace fleet {

/// Whether a case fails as the first did; nothing once there is no time left to try.
using Trying = std::function<std::optional<bool>(const Case&)>;

/// A case that fails too, is no larger in any dim, and keeps to the op's dims. Given time, it has no layout or values
/// that it does not need, and fails no more once any one dim takes the next smaller size.
Case shrink(const CaseSpace& space, Case failing, const Trying& fails);

struct TriedCase {
  Case which;
  bool failed = false;
};

/// What all failing cases have in common and most of the passing ones lack: "only when N is not a multiple of 32".
/// Empty if nothing simple does.
std::string find_condition(const std::vector<TriedCase>& tried_cases);

}  // namespace fleet
