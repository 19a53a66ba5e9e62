#pragma once

#include <compare>
#include <set>

#include "shared/base/text.hpp"

// What a source says of other files. Nothing is run, so all of this errs towards saying too much.

namespace fleet {

struct Mention {
  enum class Kind : std::uint8_t {
    /// "a.b", or with leading dots as in a relative import.
    module,
    /// A file for the C preprocessor.
    header,
    /// Text that may be a module, or the path or glob of a file or a folder.
    name,
    /// It imports what only running it would tell.
    any_module,
    any_file,
  };

  Kind kind = Kind::name;
  std::string text;
  auto operator<=>(const Mention&) const = default;
};

using Mentions = std::set<Mention>;

Mentions mentions_in_python(std::string_view source);
/// Also for C++, CUDA, HIP and OpenCL. An #include counts whatever condition it stands under.
Mentions mentions_in_c(std::string_view source);
/// For a command, a shell script, or a file of CMake or Make, where any word may be a name.
Mentions mentions_in_script(std::string_view source);

}  // namespace fleet
