#pragma once

#include <span>
#include <string_view>

namespace fleet {

/// A text file compiled into a program by fleet_embed() in CMake.
struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};

}  // namespace fleet
