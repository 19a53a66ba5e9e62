#pragma once

#include "cli/commands/commands.hpp"

namespace fleet {

struct GradeArgs : StartArgs {
  Strings subjects;
  bool thorough = false;
};
int grade(const GradeArgs& args, const Console& console);

}  // namespace fleet
