#pragma once

#include "shared/base/text.hpp"

namespace fleet {

struct SanitizerLog {
  /// The first finding, in one line, and all of its lines. Both are empty if there is none.
  std::string finding;
  std::string details;
  /// Why the log proves nothing; empty if it does.
  std::string trouble;
  /// The program never started CUDA, and was not required to.
  bool saw_no_cuda = false;
};

SanitizerLog read_sanitizer_log(std::string_view log);

}  // namespace fleet
