#pragma once

#include "shared/base/text.hpp"

namespace fleet {

/// Chooses among things by their names. A pattern is a name or a glob, and with a leading "!" it takes away. The last
/// one that matches decides, and a list that only takes away starts from everything.
class Picker {
 public:
  /// Throws InputError, about a `kind` of name, for a pattern that matches none of `known`.
  Picker(const Strings& patterns, std::string_view kind, const Strings& known);

  /// A thing may go by several names.
  bool picks(const Strings& names) const;

 private:
  struct Pattern {
    std::string text;
    bool takes_away = false;
    bool is_name = false;

    bool matches(const std::string& name) const;
  };

  std::vector<Pattern> patterns_;
};

}  // namespace fleet
